#' Matrix-input kernels
#'
#' `matrix_kernel()` describes a kernel on the rows of the matrices, on their columns, or both;
#' for signals, on windows of time or on the channels' covariance; or on sparse panels.
#' `kernel_gram()` gives its scalar Gram matrix, for use with other tools, and `kernel_value()` the
#' matrix-valued kernel of two matrices.
#'
#' @param rows,columns In `matrix_kernel()`, `"linear"`, `"poly"`, `"rbf"`, `"laplacian"`, or
#'   `NULL` to turn that side off; `"auto"` is `"rbf"`, or off beside `windows`, `covariance`
#'   or `panel`.
#'   In `kernel_gram()`, the d1 x r and d2 x r factors, by default the identity.
#' @param gamma The kernel's scale. `"auto"` takes it from the data.
#' @param degree,coef0 Of the polynomial kernel.
#' @param n_landmarks The number of landmarks, `NULL` for an exact fit, or `"auto"` for an exact
#'   fit while that is cheap.
#' @param bandwidth Multiplies the kernel's length scale.
#' @param whole A kernel on the flattened matrices, added to the two sides.
#'   Like `windows` and `covariance`, it takes the names that `rows` does.
#' @param windows A kernel on what random filters find in windows of neighbouring times.
#' @param covariance A kernel on the matrix logarithm of the channels' covariance, or of matrices
#'   that are positive semidefinite already.
#' @param along The axis that is time: `"columns"`, `"rows"` or `"auto"`.
#' @param width,dilations The times in a window, and the steps between them: whole numbers, or
#'   `"auto"`.
#' @param pooling The number of segments over which windows, rows or columns are pooled. 1 ignores
#'   shifts, and `NULL` goes position by position.
#' @param geometry Of the covariances: `"tangent"` or `"log-euclidean"`.
#' @param standardise Whether to scale the entries before rows, columns or matrices are compared.
#' @param panel A kernel on the ranks of each row's observed values, pooled over time. It goes with
#'   no other side. `"linear"` adds up a curve for each row; see [row_curves()].
#' @param memory Beside its plain means, a panel has means whose weights fade over so many steps
#'   back from the last. `"auto"` is a twelfth of the series, and `NULL` leaves them out.
#' @param holes Whether a panel also counts each row's values. `missing = "informative"` sets it.
#' @return A kernel for the `kernel` argument of [smmk()]; an n x m matrix; a d1 x d1 or d2 x d2
#'   matrix.
#' @examplesIf has_smmk()
#' serology <- load_covid_serology()
#' kernel <- matrix_kernel(rows = "rbf", columns = NULL)
#' matrix_classifier(serology$X, serology$y, rank = 1, lam = 0.001, loss = "hinge", kernel = kernel)
#' kernel_gram(kernel, serology$X[, , 1:3])
#' @export
matrix_kernel <- function(rows = "auto", columns = "auto", gamma = "auto", degree = 3, coef0 = 1,
                          n_landmarks = "auto", bandwidth = 1, whole = NULL, windows = NULL,
                          covariance = NULL, along = "auto", width = "auto", dilations = "auto",
                          pooling = "auto", geometry = "tangent", standardise = FALSE,
                          panel = NULL, memory = "auto", holes = FALSE) {
  kernel <- mget(names(formals()))
  if (any(vapply(kernel, is.function, TRUE))) {
    fail("Kernel functions are for Python only, since fits run on threads that cannot call R.")
  }
  kernel
}

#' @rdname matrix_kernel
#' @param kernel A `matrix_kernel()`.
#' @param X,Y Arrays or lists of n and m matrices. The bandwidth comes from `Y`.
#' @param dim `c(d1, d2)`, if X and Y are flat tables.
#' @export
kernel_gram <- function(kernel, X, Y = X, rows = NULL, columns = NULL, dim = NULL) {
  as_factor <- function(P) if (!is.null(P)) as.matrix(P)
  call_python(
    "kernel_gram", kernel = kernel, X = as_matrices(X, dim), Y = as_matrices(Y, dim),
    rows = as_factor(rows), columns = as_factor(columns)
  )
}

#' @rdname matrix_kernel
#' @param A,B Two matrices of one shape.
#' @param side `"rows"` or `"columns"`; by default, the first that the kernel has.
#' @export
kernel_value <- function(kernel, A, B, side = NULL) {
  call_python("kernel_value", kernel = kernel, A = one_matrix(A), B = one_matrix(B), side = side)
}
