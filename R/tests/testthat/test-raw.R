visits <- data.frame(
  id = c("b", "a", "a", "a", "b", "c"), day = c(12, 9, 0, 25, 3, 99),
  pH = c(7.1, 7.4, 7.2, NA, 7.3, 7), urea = c(1, 2, 4, 8, 16, 32)
)
binned <- function(...) {
  suppressWarnings(long_to_array(visits, "id", column = "day", value = c("pH", "urea"), ...))
}

test_that("irregular times are binned and aggregated in order of time", {
  needs_python()
  A <- binned(breaks = c(0, 10, 20, 30, 40))
  expect_equal(dimnames(A)[-1], list(paste(0:3 * 10, "to", 1:4 * 10), c("b", "a", "c")))
  expect_equal(unname(A[, , "a"]), rbind(c(7.3, NA, NA, NA), c(3, NA, 8, NA)))
  expect_equal(unname(A["urea", , "b"]), c(16, 1, NA, NA))
  expect_true(all(is.na(A[, , "c"])))
  last <- binned(breaks = c(0, 30), aggregate = function(values) values[length(values)])
  expect_equal(last[, 1, "a"], c(pH = 7.4, urea = 8))
  expect_warning(long_to_array(visits, "id", "id", "day", "urea", c(0, 30)), "1 value")
  expect_error(binned(breaks = c(5, 0)), "increase")
  expect_error(binned(breaks = 2, aggregate = range), "one number")
  expect_error(long_to_array(rbind(visits, visits), "id", "id", "day", "pH"), "aggregate = mean")
})

test_that("new data get the same intervals, and dates work", {
  needs_python()
  A <- binned(breaks = 3)
  expect_equal(long_to_array(visits[visits$id == "b", ], like = A)[, , 1], A[, , "b"])
  expect_error(long_to_array(visits, breaks = 2, like = A), "leave them out")
  dated <- transform(visits, day = as.Date("2020-01-01") + day)
  B <- long_to_array(dated, "id", column = "day", value = c("pH", "urea"), breaks = 3)
  expect_equal(c(B), c(A))
  expect_equal(colnames(B)[1], "2020-01-01 to 2020-02-03")
})

test_that("a wild cell is named as R counts, listed and filled", {
  needs_python()
  typed <- replace(X, cbind(2, 3, 7), 5000)
  expect_warning(fit <- smmk(typed, y, n_jobs = 1), "sample 7, row 'b', column 'z'")
  expect_equal(
    bounded_cells(fit, typed),
    data.frame(sample = 7, row = "b", column = "z", value = 5000, used = NA_real_, wild = TRUE)
  )
  expect_equal(nrow(bounded_cells(fit, X[, , 1:3])), 0)
  seen <- model_matrices(fit, typed)
  expect_equal(seen[, , -7], X[, , -7])
  expect_lt(abs(seen["b", "z", 7]), 3)
  expect_warning(predict(fit, unname(typed[, , 6:7])), "sample 2,")
})

test_that("scales, panels and informative holes work from R", {
  needs_python()
  skewed <- exp(2 * X)
  expect_equal(model_matrices(smmk(skewed, y, n_jobs = 1), skewed), 2 * X)
  expect_equal(model_matrices(smmk(skewed, y, rescale = NULL, n_jobs = 1), skewed), skewed)
  holed <- replace(X, seq(1, length(X), 7), NA)
  fit <- smmk(holed, y, kernel = matrix_kernel(panel = "linear"), missing = "informative")
  expect_equal(predict(fit, holed), fitted(fit))
  curve <- subset(row_curves(fit), row == "b")
  expect_gt(cor(curve$value, curve$effect), 0.8)
  pdf(NULL)
  on.exit(dev.off())
  expect_equal(unique(plot(fit, "curves", top = 1)$row), "b")
  expect_s3_class(ggplot2::autoplot(fit, "curves"), "ggplot")
})

test_that("a formula does not disguise a fill code, and takes a lone NA", {
  needs_python()
  people <- data.frame(age = replace(seq(30, 70, length.out = 90), 1:9, -999))
  expect_warning(coded <- single(X, y, covariates = ~ scale(age), data = people), "-999 in 9")
  people$age[1:9] <- NA
  expect_equal(fitted(coded), fitted(single(X, y, covariates = ~ scale(age), data = people)))
  lone <- predict(coded, X[, , 1], "link", data = data.frame(age = NA))
  expect_equal(unname(lone), unname(fitted(coded)[1]))
})
