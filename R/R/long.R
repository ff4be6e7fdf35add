#' From a long table to a sample of matrices
#'
#' A data frame with the columns `sample`, `row`, `column` and `value` can be passed as `X` as it
#' is. `long_to_array()` takes other names, and lets you see the matrices.
#'
#' Samples come in the order in which they first appear, and their names match `y`, `covariates`
#' and `data` to them. Rows and columns are sorted: numbers and dates by value, factors by their
#' levels, and text so that "week 2" precedes "week 10". What the table lacks is `NA`, and a second
#' value for one entry is an error, unless it is aggregated.
#'
#' @param data A data frame.
#' @param sample,row,column,value The names of its columns. If `value` names several, such as one
#'   for each blood test, they become the rows, and `row` must be left out.
#' @param breaks For irregular times in `column`: the ends of the intervals that become the columns,
#'   or the number of equal intervals. Each includes its right end, and the first its left end too.
#'   Times outside them are left out, with a warning.
#' @param aggregate A function that makes one number of an entry's values, which it gets in order
#'   of time and without `NA`. With `breaks`, the default is `mean`.
#' @param like An earlier result of `long_to_array()`. New data then get its arguments, its
#'   intervals, and its rows and columns.
#' @return A d1 x d2 x n array with dimnames. If its samples are not sorted, it has the attribute
#'   `unsorted`, and whatever goes with them must be named.
#' @examplesIf has_smmk()
#' visits <- subset(load_liver()$visits, day <= 1100)
#' X <- long_to_array(visits, "id", column = "day", value = names(visits)[3:9],
#'                    breaks = c(0, 90, 400, 750, 1100))
#' X[, , "2"]
#' long_to_array(subset(visits, id == 7), like = X)[, , 1]
#' @export
long_to_array <- function(data, sample = "sample", row = "row", column = "column",
                          value = "value", breaks = NULL, aggregate = NULL, like = NULL) {
  if (length(value) > 1 && !missing(row)) {
    fail("Several value columns become the rows, so leave row out.")
  }
  if (!is.null(breaks) && is.null(aggregate)) aggregate <- mean
  recipe <- mget(c("sample", "row", "column", "value", "breaks", "aggregate"))
  if (!is.null(like)) {
    if (nargs() > 2) fail("like supplies all the other arguments, so leave them out.")
    recipe <- attr(like, "recipe")
    if (is.null(recipe)) fail("like must be a whole array, as long_to_array() returned it.")
  }
  long <- long_table(data, recipe)
  samples <- unique(long$sample)
  labels <- dimnames(like)
  if (!is.null(recipe$aggregate)) long <- long[order(match(long$sample, samples), long$column), ]
  if (!is.null(recipe$breaks)) {
    recipe$breaks <- ends_of(recipe$breaks, long$column)
    long <- binned(long, recipe$breaks)
  }
  if (!is.null(recipe$aggregate)) long <- aggregated(long, match.fun(recipe$aggregate))
  X <- from_long(long, for_fit = !is.null(like))
  if (is.null(like)) {
    labels <- dimnames(X$values)
    if (!is.null(recipe$breaks)) labels[[2]] <- levels(long$column)
  }
  structure(
    with_labels(X$values, labels[[1]], labels[[2]], as.character(samples)),
    unsorted = if (is.unsorted(samples)) TRUE, recipe = structure(recipe, class = "smmk_recipe")
  )
}

#' @export
print.smmk_recipe <- function(x, ...) {
  cat("<for long_to_array(like = )>\n")
  invisible(x)
}

long_table <- function(data, recipe) {
  value <- recipe$value
  several <- length(value) > 1
  absent <- setdiff(c(recipe$sample, if (!several) recipe$row, recipe$column, value), names(data))
  if (length(absent)) fail("data has no column ", sQuote(absent[1], FALSE), ".")
  lapply(data[value], check_values)
  long <- data.frame(
    sample = rep(data[[recipe$sample]], length(value)),
    row = if (several) gl(length(value), nrow(data), labels = value) else data[[recipe$row]],
    column = rep(data[[recipe$column]], length(value)),
    value = unlist(data[value], use.names = FALSE)
  )
  if (anyNA(long[1:3])) fail("data has a value whose sample, row or column is missing.")
  long
}

ends_of <- function(breaks, times) {
  if (is.factor(times) || is.character(times)) fail("breaks needs numbers or dates in column.")
  if (length(breaks) == 1) {
    if (!is.numeric(breaks) || !isTRUE(breaks >= 1 && breaks %% 1 == 0)) {
      fail("breaks must be the ends of the intervals, or their number.")
    }
    breaks <- seq(min(times), max(times), length.out = breaks + 1)
  }
  if (is.numeric(breaks) != is.numeric(times) || !identical(oldClass(breaks), oldClass(times))) {
    fail("breaks must be of the same class as the times, ", class(times)[1], ".")
  }
  if (anyNA(breaks) || is.unsorted(breaks, strictly = TRUE)) fail("breaks must increase.")
  breaks
}

binned <- function(long, breaks) {
  if (inherits(breaks, "difftime")) units(long$column) <- units(breaks)
  places <- .bincode(as.numeric(long$column), as.numeric(breaks), include.lowest = TRUE)
  if (all(is.na(places))) fail("No time lies within the breaks.")
  outside <- sum(is.na(places) & !is.na(long$value))
  if (outside) {
    warning(outside, " value(s) lie outside the breaks, and were left out.", call. = FALSE)
  }
  as_text <- function(end) format(end, digits = 6, scientific = FALSE)
  ends <- if (is.numeric(breaks)) vapply(breaks, as_text, "") else format(breaks, trim = TRUE)
  names <- make.unique(paste(ends[-length(ends)], "to", ends[-1]))
  long$column <- structure(places, levels = names, class = "factor")
  long[!is.na(places), ]
}

aggregated <- function(long, aggregate) {
  numbered <- function(values) match(values, unique(values))
  cells <- Reduce(function(a, b) numbered(a + as.numeric(max(a)) * b), lapply(long[1:3], numbered))
  known <- !is.na(long$value)
  found <- lapply(split(long$value[known], as_key(cells[known])), aggregate)
  if (any(lengths(found) != 1)) fail("aggregate must return one number.")
  long <- long[!duplicated(cells), ]
  long$value <- NA
  long$value[sort(unique(cells[known]))] <- unlist(found, use.names = FALSE)
  long
}

# With NA for the labels that the array lacks.
with_labels <- function(values, ...) {
  labels <- list(...)
  new <- unlist(Map(setdiff, dimnames(values), labels))
  if (length(new)) fail("data has the label ", sQuote(new[1], FALSE), ", which like lacks.")
  places <- Map(match, labels, dimnames(values))
  array(values[places[[1]], places[[2]], places[[3]]], lengths(labels), labels)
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
