# R's data in the forms that the bridge takes.

as_matrices <- function(X, dim = NULL) {
  if (is.data.frame(X)) X <- as.matrix(X)
  if (is.list(X)) X <- stack_matrices(X)
  if (!(is.numeric(X) || is.logical(X)) || !length(dim(X)) %in% 2:3) {
    fail("X must be a numeric d1 x d2 x n array, or a list of matrices.")
  }
  if (is.matrix(X)) {
    # A lone matrix is one sample if it has the fitted shape, and otherwise n vectors.
    if (is.null(dim) || (dim[2] == 1 && any(dim(X) != dim))) {
      X <- array(t(X), c(ncol(X), 1, nrow(X)), list(colnames(X), NULL, rownames(X)))
    } else {
      X <- array(X, c(dim(X), 1), list(rownames(X), colnames(X), NULL))
    }
  }
  list(values = X, rows = dimnames(X)[[1]], columns = dimnames(X)[[2]])
}

stack_matrices <- function(matrices) {
  if (!length(matrices)) fail("X is an empty list.")
  matrices <- lapply(matrices, as.matrix)
  first <- matrices[[1]]
  for (k in seq_along(matrices)) {
    own <- matrices[[k]]
    if (!identical(dim(own), dim(first))) {
      fail(
        "The matrices in X differ in shape: X[[1]] is ", shape(first),
        " but X[[", k, "]] is ", shape(own), "."
      )
    }
    matrices[[k]] <- own[
      order_like(rownames(own), rownames(first), k), order_like(colnames(own), colnames(first), k)
    ]
  }
  names <- list(rownames(first), colnames(first), names(matrices))
  array(unlist(matrices, use.names = FALSE), c(dim(first), length(matrices)), names)
}

order_like <- function(names, wanted, k) {
  if (is.null(names) || is.null(wanted) || identical(names, wanted)) {
    return(TRUE)
  }
  if (!setequal(names, wanted) || anyDuplicated(names)) {
    fail("X[[1]] and X[[", k, "]] have different dimnames.")
  }
  match(wanted, names)
}

# The arguments that describe X's samples, each in the order of those samples. As in Python, only
# X can say which order is right; if it has no names, the others must agree.
in_sample_order <- function(X, ...) {
  arguments <- list(...)
  wanted <- dimnames(X$values)[[3]]
  by_x <- !is.null(wanted)
  for (name in names(arguments)) {
    value <- arguments[[name]]
    own <- sample_names(value)
    if (is.null(wanted)) wanted <- own
    if (identical(own, wanted) || !identical(sort(own), sort(wanted))) next
    if (!by_x || anyDuplicated(own)) {
      fail(name, " has the samples' names in another order. Put them all in the order of X.")
    }
    order <- match(wanted, own)
    arguments[[name]] <- if (is.null(dim(value))) value[order] else value[order, , drop = FALSE]
  }
  arguments
}

# A data frame's automatic row names name nothing.
sample_names <- function(value) {
  if (is.null(dim(value))) {
    names(value)
  } else if (!is.data.frame(value) || .row_names_info(value) > 0) {
    rownames(value)
  }
}

shape <- function(x) {
  paste(dim(x), collapse = " x ")
}

check_count <- function(X, y) {
  if (dim(X$values)[3] != length(y)) {
    hint <- " The samples seem to be on the first axis: pass aperm(X, c(2, 3, 1))."
    fail(
      "X holds ", dim(X$values)[3], " matrices but y has ", length(y), " values.",
      if (dim(X$values)[1] == length(y)) hint
    )
  }
}

# The labels in R's order, or NULL for a continuous response.
classes_of <- function(y, classify) {
  if (is.factor(y) || is.character(y)) {
    return(levels(factor(y)))
  }
  values <- sort(unique(as.vector(y)))
  if (classify || length(values) <= 2) values
}

as_covariates <- function(covariates) {
  if (is.null(covariates) || is.data.frame(covariates)) {
    return(covariates)
  }
  if (is.null(dim(covariates))) data.frame(z = covariates) else as.data.frame(covariates)
}

as_entries <- function(Y) {
  if (inherits(Y, "sparseMatrix")) {
    stored <- Matrix::mat2triplet(methods::as(Y, "generalMatrix"))
    value <- if (is.null(stored$x)) TRUE else stored$x
    triplets <- data.frame(row = stored$i, column = stored$j, value = value)
    return(list(triplets = triplets, shape = dim(Y)))
  }
  if (is.data.frame(Y) && setequal(names(Y), c("row", "column", "value"))) {
    return(list(triplets = Y))
  }
  Y <- as.matrix(Y)
  list(values = Y, rows = rownames(Y), columns = colnames(Y))
}

positions_in <- function(index, fit, axis) {
  names <- fit$dimnames[[axis]]
  positions <- if (!is.numeric(index)) {
    match(index, names)
  } else if (isTRUE(fit$numbered[axis]) && !is.null(names)) {
    match(index, suppressWarnings(as.numeric(names)))
  } else {
    index
  }
  unknown <- is.na(positions) | positions < 1 | positions > fit$dim[axis] | positions %% 1 != 0
  if (any(unknown)) fail("There is no ", c("row", "column")[axis], " ", index[unknown][1], ".")
  positions
}

named_array <- function(data) {
  names <- list(data$row_names, data$column_names, NULL)
  if (!is.null(unlist(names))) dimnames(data$X) <- names
  data$X
}

# For smmk.r's from_r().
for_python <- function(value) {
  if (inherits(value, "smmk")) {
    list(state = value$state)
  } else if (length(dim(value)) %in% 2:3 && !is.data.frame(value)) {
    list(X = as_matrices(value, dim(value)), single = is.matrix(value))
  } else if (is.list(value) && !is.data.frame(value)) {
    list(X = as_matrices(value), single = FALSE)
  } else {
    list(other = value)
  }
}
