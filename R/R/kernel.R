#' Matrix-input kernels
#'
#' `matrix_kernel()` describes a kernel on the rows of the matrices, on their columns, or both.
#' `kernel_gram()` gives its scalar Gram matrix, for use with other tools.
#'
#' @param rows,columns In `matrix_kernel()`, `"linear"`, `"poly"`, `"rbf"`, `"laplacian"`, or
#'   `NULL` to turn that side off. In `kernel_gram()`, the d1 x r and d2 x r factors, by default
#'   the identity.
#' @param gamma The kernel's scale. `"auto"` takes it from the data.
#' @param degree,coef0 Of the polynomial kernel.
#' @param n_landmarks The number of landmarks, `NULL` for an exact fit, or `"auto"` for an exact
#'   fit while that is cheap.
#' @param bandwidth Multiplies the kernel's length scale.
#' @param whole A kernel on the flattened matrices, added to the two sides.
#' @return A kernel for the `kernel` argument of [smmk()]; an n x m matrix.
#' @examplesIf has_smmk()
#' serology <- load_covid_serology()
#' kernel <- matrix_kernel(rows = "rbf", columns = NULL)
#' matrix_classifier(serology$X, serology$y, rank = 1, lam = 0.001, loss = "hinge", kernel = kernel)
#' kernel_gram(kernel, serology$X[, , 1:3])
#' @export
matrix_kernel <- function(rows = "rbf", columns = "rbf", gamma = "auto", degree = 3, coef0 = 1,
                          n_landmarks = "auto", bandwidth = 1, whole = NULL) {
  if (is.function(rows) || is.function(columns) || is.function(whole)) {
    fail("Kernel functions are for Python only, since fits run on threads that cannot call R.")
  }
  list(
    rows = rows, columns = columns, gamma = gamma, degree = degree, coef0 = coef0,
    n_landmarks = n_landmarks, bandwidth = bandwidth, whole = whole
  )
}

#' @rdname matrix_kernel
#' @param kernel A `matrix_kernel()`.
#' @param X,Y Arrays or lists of n and m matrices. The bandwidth comes from `Y`.
#' @export
kernel_gram <- function(kernel, X, Y = X, rows = NULL, columns = NULL) {
  as_factor <- function(P) if (!is.null(P)) as.matrix(P)
  call_python(
    "kernel_gram", kernel = kernel, X = as_matrices(X), Y = as_matrices(Y),
    rows = as_factor(rows), columns = as_factor(columns)
  )
}
