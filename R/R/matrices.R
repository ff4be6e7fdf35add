# Samples of matrices, from any of their forms to the one that the bridge takes.

# `dim` is for a flat table.
as_matrices <- function(X, dim = NULL) {
  if (is_long(X)) {
    X <- from_long(X)
  } else if (is_table(X)) {
    return(from_flat(as.matrix(X), dim))
  } else {
    X <- wrapped(if (is.list(X)) stack_matrices(X) else X)
  }
  if (!is.null(dim) && !identical(as.numeric(dim), as.numeric(dim(X$values)[1:2]))) {
    fail("dim is for a flat table, and X is ", shape(X$values), ".")
  }
  X
}

# New matrices for a fit: also one matrix alone, or a flat table if the fit had one.
like_fit <- function(X, fit) {
  if (is_long(X)) {
    return(from_long(X, for_fit = TRUE))
  }
  if (length(dim(X)) == 3) X <- arranged(X, c(fit[["axes"]], ""))
  flat <- takes_flat(fit)
  if (flat && is.vector(X, "numeric")) X <- t(X)
  if (!is_table(X)) {
    return(as_matrices(X))
  }
  if (!flat || (all(dim(X) == fit$dim) && !any(colnames(X) %in% fit$features))) {
    return(one_matrix(X))
  }
  from_flat(as.matrix(in_column_order(X, fit$features)), fit$dim)
}

# With the dimensions that have one of these names where it stands, and the others in their order.
arranged <- function(X, axes) {
  own <- names(dimnames(X))
  order <- match(axes, own, incomparables = c("", own[duplicated(own)]))
  if (length(axes) != length(dim(X)) || all(order == seq_along(order), na.rm = TRUE)) {
    return(X)
  }
  order[is.na(order)] <- setdiff(seq_along(order), order)
  aperm(X, order)
}

takes_flat <- function(fit) {
  isTRUE(fit$flat) || !is.null(fit$features) || fit$dim[2] == 1
}

is_table <- function(X) {
  length(dim(X)) == 2
}

wrapped <- function(X) {
  if (!(is.numeric(X) || is.logical(X)) || length(dim(X)) != 3) {
    fail(
      "X must be a numeric d1 x d2 x n array, a list of matrices, a numeric table with dim, or a ",
      "data frame with the columns sample, row, column and value."
    )
  }
  if (anyNA(unlist(dimnames(X)[1:2]))) fail("A row or column of X has NA for its name.")
  list(
    values = X, rows = dimnames(X)[[1]], columns = dimnames(X)[[2]],
    axes = names(dimnames(X))[1:2], unsorted = attr(X, "unsorted")
  )
}

one_matrix <- function(X) {
  X <- as.matrix(X)
  wrapped(array(X, c(dim(X), 1), with_samples(X, NULL)))
}

# The dimnames of a sample of such matrices.
with_samples <- function(matrix, samples) {
  c(if (is.null(dimnames(matrix))) list(NULL, NULL) else dimnames(matrix), list(samples))
}

from_flat <- function(X, dim) {
  if (is.null(dim)) {
    fail(
      "X is a flat table of ", ncol(X), " columns. If each line is a matrix, column by column, ",
      "pass dim = c(d1, d2); for plain vectors, dim = c(", ncol(X), ", 1). For a long table, see ",
      "?long_to_array."
    )
  }
  if (!is.numeric(dim) || length(dim) != 2 || !isTRUE(all(dim >= 1 & dim %% 1 == 0))) {
    fail("dim must be two whole numbers, c(d1, d2).")
  }
  if (prod(dim) != ncol(X)) {
    fail("X has ", ncol(X), " columns, but this dim needs ", prod(dim), ".")
  }
  vectors <- dim[2] == 1
  values <- t(X)
  dim(values) <- c(dim, nrow(X))
  dimnames(values) <- list(if (vectors) colnames(X), NULL, rownames(X))
  named <- !vectors && !anyDuplicated(colnames(X))
  c(wrapped(values), list(flat = TRUE, features = if (named) colnames(X)))
}

in_column_order <- function(X, features) {
  if (is.null(features) || is.null(colnames(X))) {
    return(X)
  }
  absent <- setdiff(features, colnames(X))
  if (length(absent)) fail("The table lacks the column ", sQuote(absent[1], FALSE), " of the fit.")
  X[, features, drop = FALSE]
}

stack_matrices <- function(matrices) {
  if (!length(matrices)) fail("X is an empty list.")
  graphs <- vapply(matrices, inherits, TRUE, "igraph")
  matrices <- lapply(matrices, function(own) if (inherits(own, "igraph")) adjacency(own) else own)
  matrices <- lapply(matrices, as.matrix)
  first <- matrices[[1]]
  matrices <- lapply(matrices, arranged, names(dimnames(first)))
  for (k in seq_along(matrices)) {
    own <- matrices[[k]]
    if (!identical(dim(own), dim(first))) {
      if (any(graphs)) fail("The graphs X[[1]] and X[[", k, "]] must have the same vertices.")
      return(stack_uneven(matrices, k))
    }
    matrices[[k]] <- own[
      order_like(rownames(own), rownames(first), k), order_like(colnames(own), colnames(first), k)
    ]
  }
  names <- with_samples(first, names(matrices))
  array(unlist(matrices, use.names = FALSE), c(dim(first), length(matrices)), names)
}

adjacency <- function(graph) {
  weights <- Filter(is.numeric, igraph::edge_attr(graph))
  if (length(weights) && is.null(weights[["weight"]])) {
    fail(
      "A graph's edges have no weight, but they have ", sQuote(names(weights)[1], FALSE),
      ". Give them a weight, or pass igraph::as_adjacency_matrix() of each graph."
    )
  }
  graph[sparse = FALSE]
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

# What a matrix with dimnames lacks is missing. Matrix `odd` is the first of another shape.
stack_uneven <- function(matrices, odd) {
  if (!all(vapply(matrices, function(own) sum(lengths(dimnames(own)) > 0) == 2, TRUE))) {
    fail(
      "The matrices in X differ in shape: X[[1]] is ", shape(matrices[[1]]), " but X[[", odd,
      "]] is ", shape(matrices[[odd]]), ". Pad them with NA, or give them dimnames."
    )
  }
  labels <- function(axis) {
    each <- lapply(matrices, function(own) dimnames(own)[[axis]][slice.index(own, axis)])
    all <- unlist(each, use.names = FALSE)
    longest <- unique(each[[which.max(vapply(matrices, function(own) dim(own)[axis], 1))]])
    if (all(all %in% longest)) factor(all, longest) else all
  }
  long <- data.frame(
    sample = rep(seq_along(matrices), lengths(matrices)), row = labels(1), column = labels(2),
    value = unlist(matrices, use.names = FALSE)
  )
  X <- from_long(long)$values
  dimnames(X) <- stats::setNames(
    c(dimnames(X)[1:2], list(names(matrices))), names(with_samples(matrices[[1]], NULL))
  )
  X
}

shape <- function(x) {
  paste(dim(x), collapse = " x ")
}

named_array <- function(data, samples = NULL) {
  names <- list(data$row_names, data$column_names, samples)
  if (!is.null(unlist(names))) dimnames(data$X) <- names
  data$X
}

# For smmk.r's from_r().
for_python <- function(value) {
  if (inherits(value, c("smmk", "smmk_scaler"))) {
    list(state = value$state)
  } else if (is.matrix(value)) {
    list(X = one_matrix(value), single = TRUE)
  } else if (length(dim(value)) == 3 || (is.list(value) && !is.data.frame(value))) {
    list(X = as_matrices(value), single = FALSE)
  } else {
    list(other = value)
  }
}
