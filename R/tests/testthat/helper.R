# In CI a missing Python side must fail, not skip.
needs_python <- function() {
  if (!nzchar(Sys.getenv("CI"))) testthat::skip_if_not(has_smmk(), "the Python side is missing")
}

set.seed(1)
X <- array(rnorm(5 * 3 * 90), c(5, 3, 90), list(letters[1:5], c("x", "y", "z"), NULL))
signal <- 2 * X[2, 3, ] - X[4, 3, ]
y <- factor(ifelse(signal + rlogis(90) > 0, "case", "control"), c("control", "unused", "case"))
Y <- matrix(rbinom(20 * 12, 1, plogis(outer(rnorm(20), rnorm(12)) * 3)), 20)
Y[c(5, 30, 77)] <- NA

ladder <- function(X, y, ...) {
  smmk(X, y, rank = 2, lam = 0.02, H = 6, loss = "hinge", directions = "separate", ...)
}

completed <- function(Y, ...) {
  probability_matrix(Y, 1, 1e-4, H = 4, loss = "logistic", directions = "separate", ...)
}
