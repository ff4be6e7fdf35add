# What goes with each matrix: responses, weights, groups, folds and covariates.

# These arguments, each in the order of X's samples. As in Python, only X can say which order is
# right; if it has no names, the others must agree.
in_sample_order <- function(X, ...) {
  arguments <- list(...)
  samples <- dimnames(X$values)[[3]]
  names <- lapply(given(...), sample_names)
  known <- Find(length, c(list(samples), names))
  if (NCOL(arguments$y) > 1) fail("y must be a vector. To join it to X, give it names.")
  for (name in names(names)) check_id_columns(arguments[[name]], known, name)
  if (is.null(samples)) {
    check_one_order(names)
    return(arguments)
  }
  for (name in names(names)) check_row_numbers(arguments[[name]], samples, name)
  unclear <- isTRUE(X$unsorted) || any(vapply(names, is_another_order, TRUE, samples))
  for (name in names(names)) {
    if (goes_by_name(names[[name]], samples)) {
      arguments[[name]] <- by_name(arguments[[name]], samples, name)
    } else if (unclear) {
      unclear_order(name)
    }
  }
  structure(arguments, unclear = unclear)
}

# A table whose column `id` has become its row names, which a tibble cannot have of its own.
with_ids <- function(table, id) {
  if (is.null(id) || !is.data.frame(table) || !id %in% names(table)) {
    return(table)
  }
  ids <- as_names(table[[id]])
  if (anyNA(ids)) fail("The column ", sQuote(id, FALSE), " has a missing value.")
  if (anyDuplicated(ids)) {
    fail("The column ", sQuote(id, FALSE), " has ", ids[duplicated(ids)][1], " more than once.")
  }
  table <- as.data.frame(table)[names(table) != id]
  rownames(table) <- ids
  table
}

# `id` must be a column of one of the tables.
check_id <- function(id, ...) {
  if (is.null(id)) {
    return()
  }
  if (!is.character(id) || length(id) != 1) fail("id must be the name of one column, in quotes.")
  if (!id %in% unlist(lapply(Filter(is.data.frame, list(...)), names))) {
    fail("There is no column ", sQuote(id, FALSE), " for id.")
  }
}

check_named <- function(X, id) {
  if (!is.null(id) && is.null(dimnames(X$values)[[3]])) {
    fail("id joins by the names of X's samples, and they have none. Give X dimnames.")
  }
}

# R writes the number 100000 as "1e+05", but the integer as "100000".
as_names <- function(values) {
  names <- as.character(values)
  short <- grepl("^[0-9](\\.[0-9]+)?e\\+[0-9]+$", names)
  replace(names, short, sprintf("%.0f", as.numeric(names[short])))
}

# A table must not go by position against a column of its own that names the samples.
check_id_columns <- function(table, samples, name) {
  few_numbers <- length(samples) < 5 && !are_words(samples) # which a column may hold by chance
  if (!is.data.frame(table) || few_numbers || is.character(attr(table, "row.names"))) {
    return()
  }
  column <- Find(function(own) reorders(table[[own]], samples), names(table))
  if (!is.null(column)) {
    fail(
      "The column ", sQuote(column, FALSE), " of ", name, " has the samples' names in another ",
      "order. To join by it, pass id = ", dQuote(column, FALSE), "."
    )
  }
}

reorders <- function(column, samples) {
  ids <- if (!anyDuplicated(column)) as_names(column)
  all(as_names(samples) %in% ids) && !identical(ids, as_names(samples))
}

are_words <- function(names) {
  !all(grepl("^[0-9.e+]+$", names))
}

check_one_order <- function(names) {
  names <- Filter(length, names)
  for (name in names(names)) {
    own <- names[[name]]
    if (length(own) == length(names[[1]]) && is_another_order(own, names[[1]])) another_order(name)
  }
}

is_another_order <- function(own, samples) {
  own <- as_names(own)
  samples <- as_names(samples)
  all(samples %in% own) && !identical(own[own %in% samples], samples) && !anyDuplicated(samples)
}

# Numbers that match nothing are most likely what subsetting has left behind.
goes_by_name <- function(own, samples) {
  any(as_names(samples) %in% as_names(own)) || (are_words(samples) && are_words(own))
}

unclear_order <- function(name) {
  fail(
    "The samples of X are not sorted, or not in the order of the other arguments, so it is ",
    "unclear how ", name, " pairs up with them. Name it by sample, or put all in one order."
  )
}

# Sorting a data frame leaves it with numbers for row names, which need not identify anything.
check_row_numbers <- function(value, wanted, name) {
  numbers <- if (is.data.frame(value) && .row_names_info(value) > 0) attr(value, "row.names")
  moves <- is.integer(numbers) && any(numbers %in% wanted) && !identical(rownames(value), wanted)
  if (moves && (is.unsorted(numbers) || length(numbers) == length(wanted))) {
    fail(
      "The row names of ", name, " are numbers that would reorder it. If they identify the rows, ",
      "make them text with as.character(); if not, set them to NULL."
    )
  }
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
  check_row_numbers(value, samples, name)
  order <- match(as_names(samples), as_names(own))
  if (anyNA(order)) {
    fail(
      name, " has nothing for the sample ", sQuote(samples[is.na(order)][1], FALSE), ".",
      if (all(is.na(order))) " To pair them by position, remove its names."
    )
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
