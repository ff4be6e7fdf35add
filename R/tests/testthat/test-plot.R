test_that("every plot draws the fit's own numbers", {
  needs_python()
  grDevices::pdf(NULL)
  on.exit(grDevices::dev.off())
  fit <- smmk(X, y, loss = "logistic", directions = "shared")
  expect_equal(plot(fit, main = "B")$values, unname(coef(fit)))
  expect_equal(plot(fit, "levels")$rows, fit$levels)
  expect_equal(plot(fit, "rows")$importance, unname(sort(fit$row_importances, TRUE)))
  expect_equal(plot(fit, "link", X, y)$estimate, fitted(fit))
  expect_equal(mean(plot(fit, "reliability", X, y)$observed), mean(y == "case"), tolerance = 0.05)
  for (over in c("lam", "rank", "H")) {
    expect_true(all(plot(fit, over)$cv_loss %in% fit$cv_results$cv_loss))
  }
  expect_gte(min(unlist(plot(fit, "convergence"))), 1)
  expect_equal(plot(completed(Y))$data, Y + 0)
})

test_that("the options of a plot are used or refused", {
  needs_python()
  grDevices::pdf(NULL)
  on.exit(grDevices::dev.off())
  fit <- bootstrap_fit(permutation_test(shared(X, y), X), X, n_resamples = 5)
  marked <- plot(fit, alpha = 0.01)$marked
  expect_equal(marked, which(fit$permutation_test$entry_p_values <= 0.01, TRUE), ignore_attr = TRUE)
  expect_equal(c(plot(fit, standardised = TRUE)$values), generics::tidy(fit)$standardised)
  expect_equal(plot(fit, "rows", top = 2)$name, c("b", "d"))
  expect_equal(nrow(plot(fit, "reliability", X, y, bins = 3)), 3)
  expect_equal(plot(completed(Y), sort = FALSE)$order, list(1:20, 1:12))
  refused(plot(fit, "rows", level = 0.5), "does not use level")
  refused(plot(fit, "reliability", y = y), "goes with X")
})

test_that("autoplot draws the same numbers, with names as text", {
  needs_python()
  skip_if_not_installed("ggplot2")
  grDevices::pdf(NULL)
  on.exit(grDevices::dev.off())
  odd <- X
  rownames(odd)[2] <- "a^(b"
  fit <- permutation_test(smmk(odd, y, loss = "logistic", directions = "shared"))
  drawn <- function(model, ...) {
    plot <- ggplot2::autoplot(model, ...)
    print(plot)
    ggplot2::ggplot_build(plot)
  }
  heat <- drawn(fit, alpha = 0.01)
  expect_equal(heat$plot$data$value, as.vector(coef(fit)))
  expect_equal(heat$layout$panel_params[[1]]$y$get_labels(), rownames(odd))
  bars <- drawn(fit, "rows")
  expect_equal(rev(bars$layout$panel_params[[1]]$y$get_labels())[1], "a^(b")
  expect_equal(bars$data[[1]]$x[bars$data[[1]]$y == 5], max(fit$row_importances))
  expect_equal(drawn(fit, "link", X = odd, y = y)$data[[1]]$y, fitted(fit))
  expect_equal(drawn(fit, "reliability", X = odd, y = y)$data[[1]]$y,
               plot(fit, "reliability", odd, y)$observed)
  expect_equal(drawn(fit, "lam")$data[[1]]$y, plot(fit, "lam")$cv_loss)
  expect_setequal(drawn(fit, "levels")$data[[1]]$y, plot(fit, "levels")$values)
  expect_equal(drawn(fit, "convergence")$data[[1]]$y, unlist(plot(fit, "convergence")))
  votes <- completed(Y)
  expect_equal(drawn(votes, sort = FALSE)$plot$data$value, c(Y, fitted(votes)))
  refused(ggplot2::autoplot(fit, main = "B"), "main")
})
