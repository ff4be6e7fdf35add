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

# One penalised logistic regression, which needs no folds and so no seed.
single <- function(X, y, ...) {
  matrix_classifier(X, y, rank = 1, lam = 0.02, loss = "logistic", ...)
}

shared <- function(X, y, ...) {
  smmk(X, y, 1, 0.02, H = 10, loss = "logistic", directions = "shared", random_state = 0, ...)
}

sampled <- function(Y, ...) {
  probability_matrix(Y, rank = 2, n_draws = 60, random_state = 0, ...)
}

refused <- function(expression, message) {
  testthat::expect_error(expression, message, class = "smmk_error")
}

people <- data.frame(age = runif(90, 20, 80), site = factor(rep(c("north", "east", "west"), 30)))
grades <- cut(signal, c(-Inf, -1, 1, Inf), c("low", "mid", "high"))
ids <- paste0("s", 1:90)
named <- array(X, dim(X), c(dimnames(X)[1:2], list(ids)))
