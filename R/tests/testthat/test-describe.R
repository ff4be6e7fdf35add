test_that("print, summary, tidy and glance describe the fit", {
  needs_python()
  fit <- ladder(unname(X), y)
  expect_output(print(fit), "Positive class: +case")
  expect_output(print(summary(fit)), "2 : 3")
  expect_equal(summary(fit)$tables[["Leading rows"]][1, 1], "2")
  expect_equal(generics::tidy(fit)$estimate, as.vector(coef(fit)[, , 3]))
  expect_equal(generics::glance(fit)[c("nobs", "H")], data.frame(nobs = 90, H = 6))
  expect_equal(sum(generics::tidy(completed(Y))$importance), 2)
})

test_that("inference adds to the fit and its summary", {
  needs_python()
  fit <- bootstrap_fit(ladder(X, y), X, y, n_resamples = 10)
  fit <- intervals(fit, X, y, newdata = X[, , 1:4])
  fit <- cross_validate(permutation_test(fit, X, y, n_permutations = 99), X, y)
  expect_equal(fit$intervals$prediction, fitted(fit)[1:4], ignore_attr = TRUE)
  expect_length(fit$bootstrap$row_frequency, dim(X)[1])
  expect_equal(dim(fit$permutation_test$entry_p_values), dim(X)[1:2])
  expect_equal(fit$cross_validation$predictions$sample, seq_along(y))
  expect_true(with(coef_table(fit), all(low <= estimate & estimate <= high)))
  expect_equal(fit$permutation_test$p_value, 0.01)
  expect_gt(with(fit$cross_validation$scores, estimate[measure == "AUC"]), 0.75)
  expect_output(print(summary(fit)), "Permutation test")
})

test_that("every plot draws the fit's own numbers", {
  needs_python()
  grDevices::pdf(NULL)
  on.exit(grDevices::dev.off())
  fit <- smmk(X, y, loss = "logistic", directions = "shared")
  expect_equal(plot(fit, main = "B")$values, unname(coef(fit)[, , 1]))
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

test_that("the data sets have R's layout", {
  needs_python()
  expect_equal(as.vector(table(load_covid_serology()$y)), c(196, 74))
  expect_equal(unname(load_landsat()$X[, 1, 1]), c(92, 115, 120, 94))
})
