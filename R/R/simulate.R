#' Simulated data with a known truth
#'
#' * `make_low_rank()`: normal matrices, and P(y = 1 | X) = link(<B, X>) for a B of unit norm.
#' * `make_turning()`: level sets that turn, between two scores of rank one.
#' * `make_nonlinear()`: labels that no linear rule predicts.
#' * `make_probability_matrix()`: one binary matrix, with `NA` for missing entries.
#'
#' @param n The number of samples.
#' @param dim `c(d1, d2)`.
#' @param rank Of the truth.
#' @param link `"logistic"`, `"step"` or `"skewed"`.
#' @param support `c(s1, s2)`, the numbers of non-zero rows and columns of B; by default all.
#' @param truth For `make_nonlinear()`, `"energy"`, `"contrast"` or `"wave"`. For
#'   `make_probability_matrix()`, `"logistic"`, `"step"` or `"max"`.
#' @param observed The share of entries that are not missing.
#' @param random_state A seed, which gives Python's data; by default one from R's generator.
#' @return A list with `X`, `y`, the probabilities `p` and, if there are any, `B` and `score`; or
#'   with `Y` and its probabilities `P`.
#' @examplesIf has_smmk()
#' data <- make_low_rank(200, dim = c(6, 5), rank = 1)
#' cor(fitted(smmk(data$X, data$y)), data$p)
#' @export
make_low_rank <- function(n = 400, dim = c(20, 20), rank = 2, link = "logistic", support = NULL,
                          random_state = NULL) {
  simulated("make_low_rank", dim, random_state, n_samples = n, rank = rank, link = link,
            support = support)
}

#' @rdname make_low_rank
#' @export
make_turning <- function(n = 2000, dim = c(20, 20), random_state = NULL) {
  simulated("make_turning", dim, random_state, n_samples = n)
}

#' @rdname make_low_rank
#' @export
make_nonlinear <- function(n = 400, dim = c(10, 10), truth = "energy", random_state = NULL) {
  simulated("make_nonlinear", dim, random_state, n_samples = n, truth = truth)
}

#' @rdname make_low_rank
#' @export
make_probability_matrix <- function(dim = c(100, 100), truth = "logistic", rank = 2,
                                    observed = 0.8, random_state = NULL) {
  simulated("make_probability_matrix", dim, random_state, truth = truth, rank = rank,
            observed = observed)
}

simulated <- function(name, dim, random_state, ...) {
  seed <- with_defaults(list(random_state = random_state))$random_state
  call_python("dataset", name = name, options = list(shape = dim, random_state = seed, ...))
}
