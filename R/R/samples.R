# What goes with each matrix: responses, weights, groups, folds and covariates.

# These arguments, each in the order of X's samples. As in Python, only X can say which order is
# right; if it has no names, the others must agree.
in_sample_order <- function(X, ...) {
  arguments <- list(...)
  samples <- dimnames(X$values)[[3]]
  first <- NULL
  for (name in names(given(...))) {
    own <- sample_names(arguments[[name]])
    if (is.null(samples)) {
      if (is.null(first)) first <- own
      if (!identical(own, first) && identical(sort(own), sort(first))) another_order(name)
    } else if (any(samples %in% own)) {
      arguments[[name]] <- by_name(arguments[[name]], samples, name)
    } else if (isTRUE(X$unsorted)) {
      fail(
        "The samples of X are not sorted, so it is unclear how ", name, " pairs up with them. ",
        "Name it by sample, or sort both."
      )
    }
  }
  arguments
}

another_order <- function(name) {
  fail(name, " has the samples' names in another order. Put them all in the order of X.")
}

# `value` may describe more samples than there are.
by_name <- function(value, samples, name) {
  own <- sample_names(value)
  if (identical(own, samples)) {
    return(value)
  }
  order <- match(samples, own)
  if (anyNA(order)) {
    fail(name, " has nothing for the sample ", sQuote(samples[is.na(order)][1], FALSE), ".")
  }
  if (anyDuplicated(own)) another_order(name)
  if (length(dim(value)) < 2) value[order] else value[order, , drop = FALSE]
}

# A data frame's automatic row names name nothing.
sample_names <- function(value) {
  if (length(dim(value)) < 2) {
    names(value)
  } else if (!is.data.frame(value) || .row_names_info(value) > 0) {
    rownames(value)
  }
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
