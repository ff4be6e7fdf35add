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
  } else if (is.list(value)) {
    kind <- if (is.data.frame(value)) "frame" else "list"
    node(kind, unname(lapply(value, encode)), names = names(value))
  } else if (is.character(value)) {
    node("character", list(raw_strings(value), as.raw(is.na(value))), dim(value))
  } else if (is.logical(value) || typeof(value) %in% c("integer", "double")) {
    kind <- if (is.logical(value)) "logical" else "double"
    node(kind, writeBin(as.double(value), raw()), dim(value))
  } else {
    fail("smmk cannot use a value of type ", typeof(value), ".")
  }
}

decode <- function(node) {
  payload <- node[[2]]
  value <- switch(node[[1]],
    null = NULL,
    raw = payload,
    list = ,
    frame = lapply(payload, decode),
    character = read_strings(payload),
    double = readBin(payload, "double", length(payload) / 8),
    logical = as.logical(readBin(payload, "double", length(payload) / 8))
  )
  if (length(node[[3]])) dim(value) <- readBin(node[[3]], "integer", length(node[[3]]) / 4)
  if (length(node[[4]])) names(value) <- read_strings(node[[4]])
  if (node[[1]] == "frame") list2DF(value) else value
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
