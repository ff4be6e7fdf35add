#' From a long table to a sample of matrices
#'
#' A data frame with the columns `sample`, `row`, `column` and `value` can be passed as `X` as it
#' is. `long_to_array()` takes other names, and lets you see the matrices.
#'
#' Samples come in the order in which they first appear, and their names match `y`, `covariates`
#' and `data` to them. Rows and columns are sorted: numbers and dates by value, factors by their
#' levels, and text so that "week 2" precedes "week 10". What the table lacks is `NA`, and a second
#' value for one entry is an error.
#'
#' @param data A data frame.
#' @param sample,row,column,value The names of its columns. If `value` names several, such as one
#'   for each blood test, they become the rows, and `row` must be left out.
#' @return A d1 x d2 x n array with dimnames. If its samples are not sorted, it has the attribute
#'   `unsorted`, and whatever goes with them must be named.
#' @examplesIf has_smmk()
#' visits <- load_liver()$visits
#' visits$visit <- ave(visits$day, visits$id, FUN = seq_along)
#' early <- subset(visits, visit <= 4)
#' X <- long_to_array(early, "id", column = "visit", value = names(visits)[3:9])
#' X[, , "2"]
#' @export
long_to_array <- function(data, sample = "sample", row = "row", column = "column",
                          value = "value") {
  several <- length(value) > 1
  if (several && !missing(row)) fail("Several value columns become the rows, so leave row out.")
  absent <- setdiff(c(sample, if (!several) row, column, value), names(data))
  if (length(absent)) fail("data has no column ", sQuote(absent[1], FALSE), ".")
  lapply(data[value], check_values)
  long <- data.frame(
    sample = data[[sample]],
    row = if (several) gl(length(value), nrow(data), labels = value) else data[[row]],
    column = data[[column]],
    value = unlist(data[value], use.names = FALSE)
  )
  X <- from_long(long)
  structure(X$values, unsorted = if (X$unsorted) TRUE)
}

is_long <- function(X) {
  is.data.frame(X) && all(c("sample", "row", "column", "value") %in% names(X))
}

# A few new samples need not fill their rows and columns, as training samples must.
from_long <- function(table, for_fit = FALSE) {
  check_values(table$value)
  samples <- unique(table$sample)
  keys <- list(as_key(table$sample, samples), as_key(table$row), as_key(table$column))
  are_text <- c(FALSE, is.character(table$row), is.character(table$column))
  found <- call_python(
    "from_long", keys = keys, are_text = are_text, values = table$value, for_fit = for_fit
  )
  X <- nan_as_na(named_array(found, levels(keys[[1]])))
  replace(wrapped(X), "unsorted", is.unsorted(samples))
}

check_values <- function(values) {
  if (!is.numeric(values) && !is.logical(values)) fail("The values must be numbers.")
}

# As factor(), which is slow on many numbers since it turns each into text.
as_key <- function(values, levels = sort(unique(values))) {
  levels <- levels[!is.na(levels)]
  structure(match(values, levels), levels = as.character(levels), class = "factor")
}
