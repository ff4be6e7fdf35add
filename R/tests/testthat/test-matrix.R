test_that("every form of Y gives one estimate", {
  needs_python()
  expected <- fitted(completed(Y))
  seen <- which(!is.na(Y), arr.ind = TRUE)
  triplets <- data.frame(row = seen[, 1], column = seen[, 2], value = Y[seen])
  for (form in list(Y == 1, 2 * Y - 1, triplets)) expect_equal(fitted(completed(form)), expected)
  ones <- Matrix::Matrix((!is.na(Y) & Y == 1) + 0, sparse = TRUE)
  expect_error(completed(ones), "unstored")
  expect_equal(fitted(completed(ones, unstored = "zero")), fitted(completed(as.matrix(ones))))
  expect_error(completed(replace(Y, 22, 5)), "value 5 at row 2, column 2")
})

test_that("entries count from 1 and keep their names", {
  needs_python()
  votes <- load_senate()$Y[, 1:30]
  fit <- completed(votes)
  P <- fitted(fit)
  expect_equal(dimnames(P), dimnames(votes))
  expect_equal(predict(fit, c(1, 102), c(30, 1)), P[cbind(c(1, 102), c(30, 1))])
  expect_equal(predict(fit, "OBAMA (D IL)", "1-2"), P["OBAMA (D IL)", "1-2"])
  expect_equal(residuals(fit), votes - P)
  expect_gt(cor(predict(fit, newdata = votes[2, ])[1, ], P[2, ]), 0.95)
  expect_error(predict(fit, 0, 1), "no row 0")
})

test_that("numeric identifiers are labels", {
  needs_python()
  expected <- fitted(completed(Y))
  seen <- which(!is.na(Y), arr.ind = TRUE)
  fit <- completed(data.frame(row = 99998 + seen[, 1], column = seen[, 2] - 1, value = Y[seen]))
  expect_equal(unname(fitted(fit)), expected)
  expect_equal(predict(fit, 1e5, 3), expected[2, 4])
  expect_equal(unname(residuals(fit)), Y - expected)
})
