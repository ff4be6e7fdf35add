# Plain data on its way to and from Python; smmk/bridge/wire.py is the other end. Numbers travel
# as raw doubles, since reticulate's own conversions lose NA and depend on NumPy's version.

encode <- function(value) {
  node <- function(kind, payload, dim = NULL, names = NULL) {
    list(kind, payload, writeBin(as.integer(dim), raw()), raw_strings(names))
  }
  if (is.null(value) || is.raw(value)) {
    node(if (is.null(value)) "null" else "raw", as.raw(value))
  } else if (is.factor(value)) {
    node("factor", lapply(list(as.integer(value), levels(value), is.ordered(value)), encode))
  } else if (inherits(value, "smmk_days")) {
    node(attr(value, "kind"), encode(as.vector(unclass(value))))
  } else if (is.list(value)) {
    kind <- if (is.data.frame(value)) "frame" else "list"
    if (kind == "frame") value <- lapply(value, plain_column)
    node(kind, unname(lapply(value, encode)), names = names(value))
  } else if (is.character(value)) {
    node("character", list(raw_strings(value), as.raw(is.na(value))), dim(value))
  } else if (is.logical(value) || typeof(value) %in% c("integer", "double")) {
    kind <- if (is.logical(value)) "logical" else "double"
    node(kind, raw_pieces(value), dim(value))
  } else {
    fail("smmk cannot use a value of type ", typeof(value), ".")
  }
}

# Times go as days, whatever their class and units; and scale() makes a matrix of one column.
plain_column <- function(column) {
  kind <- if (inherits(column, c("Date", "POSIXt"))) "dates" else "durations"
  if (kind == "dates") column <- as.POSIXct(column) - .POSIXct(0)
  if (inherits(column, "difftime")) {
    return(structure(as.numeric(column, units = "days"), class = "smmk_days", kind = kind))
  }
  if (NCOL(column) > 1) fail("A column of a data frame is a matrix. Give each its own column.")
  if (is.matrix(column)) column[, 1] else column
}

# writeBin() copies what it is given twice, and takes no more than 2 GB. Small pieces stay in cache.
raw_pieces <- function(numbers, size = 2^16) {
  if (length(numbers) <= size) {
    return(list(writeBin(as.double(numbers), raw())))
  }
  if (length(dim(numbers)) == 3) { # Python takes whole matrices
    each <- prod(dim(numbers)[1:2])
    size <- each * ceiling(size / each)
  }
  lapply(seq(1, length(numbers), size), function(first) {
    last <- min(first + size - 1, length(numbers))
    writeBin(as.double(.subset(numbers, first:last)), raw())
  })
}

decode <- function(node) {
  payload <- node[[2]]
  value <- switch(node[[1]],
    null = NULL,
    raw = payload,
    list = ,
    frame = lapply(payload, decode),
    character = replace(read_strings(payload[[1]]), as.logical(payload[[2]]), NA),
    double = readBin(payload, "double", length(payload) / 8),
    logical = as.logical(readBin(payload, "double", length(payload) / 8))
  )
  if (length(node[[3]])) dim(value) <- readBin(node[[3]], "integer", length(node[[3]]) / 4)
  if (length(node[[4]])) names(value) <- read_strings(node[[4]])
  if (node[[1]] == "frame") list2DF(lapply(value, nan_as_na)) else value
}

# Python has only the one kind of missing number.
nan_as_na <- function(values) {
  replace(values, is.na(values), NA)
}

raw_strings <- function(strings) {
  strings <- as.character(strings)
  # Text that is valid UTF-8 already must not be translated from an ASCII locale.
  foreign <- !validUTF8(strings) | Encoding(strings) == "latin1"
  strings[foreign] <- enc2utf8(strings[foreign])
  writeBin(strings, raw(), useBytes = TRUE)
}

read_strings <- function(bytes) {
  strings <- readBin(bytes, "character", sum(bytes == 0))
  Encoding(strings) <- "UTF-8"
  strings
}
