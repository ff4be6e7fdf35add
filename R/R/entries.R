# One binary matrix, from any of its forms to those that the bridge takes.

# An edge list needs to be told whether it is `symmetric`.
as_entries <- function(Y, symmetric = "auto") {
  if (inherits(Y, "igraph")) {
    return(from_igraph(Y))
  }
  if (is_edge_list(Y)) {
    return(from_edge_list(Y, symmetric))
  }
  if (inherits(Y, "sparseMatrix")) {
    stored <- Matrix::mat2triplet(methods::as(Y, "generalMatrix"))
    value <- if (is.null(stored$x)) rep(TRUE, length(stored$i)) else stored$x
    triplets <- data.frame(row = stored$i, column = stored$j, value = value)
    return(list(
      triplets = triplets, shape = dim(Y), rows = rownames(Y), columns = colnames(Y),
      axes = names(dimnames(Y))
    ))
  }
  if (is.data.frame(Y) && all(c("row", "column", "value") %in% names(Y))) {
    return(list(triplets = Y[c("row", "column", "value")]))
  }
  as_values(if (inherits(Y, "rollcall")) votes_of(Y) else Y)
}

as_values <- function(Y) {
  Y <- as.matrix(Y)
  list(values = Y, rows = rownames(Y), columns = colnames(Y), axes = names(dimnames(Y)))
}

votes_of <- function(rollcall) {
  votes <- array(NA, dim(rollcall$votes), dimnames(rollcall$votes))
  votes[rollcall$votes %in% rollcall$codes$yea] <- TRUE
  votes[rollcall$votes %in% rollcall$codes$nay] <- FALSE
  votes
}

# `ends` has two columns of positions among the `nodes`.
as_graph <- function(nodes, ends, weight, directed, parts = NULL) {
  if (is.null(weight)) weight <- rep(1, nrow(ends))
  edges <- data.frame(from = ends[, 1], to = ends[, 2], weight = weight)
  list(nodes = nodes, edges = edges, directed = directed, parts = parts)
}

from_igraph <- function(graph) {
  nodes <- igraph::vertex_attr(graph, "name")
  if (anyDuplicated(nodes)) fail("The graph's vertices must have different names.")
  type <- igraph::vertex_attr(graph, "type")
  as_graph(
    if (is.null(nodes)) seq_len(igraph::vcount(graph)) else nodes,
    igraph::as_edgelist(graph, names = FALSE), igraph::edge_attr(graph, "weight"),
    igraph::is_directed(graph), if (is.atomic(type)) as.vector(type)
  )
}

is_edge_list <- function(Y) {
  if (!is.data.frame(Y) && !is.matrix(Y)) {
    return(FALSE)
  }
  is_text <- function(column) is.character(column) || is.factor(column)
  setequal(colnames(Y)[1:2], c("from", "to")) ||
    (ncol(Y) == 2 && all(vapply(as.data.frame(Y), is_text, TRUE)))
}

read_edge_list <- function(Y) {
  Y <- as.data.frame(Y)
  if (identical(names(Y)[1:2], c("to", "from"))) Y <- Y[c(2, 1, seq_along(Y)[-(1:2)])]
  if (length(setdiff(names(Y)[-(1:2)], "weight"))) {
    fail(
      "An edge list has the columns from and to, and at most a weight. To list zeros too, name ",
      "the columns row, column and value."
    )
  }
  if (anyNA(Y[1:2])) fail("An edge's end is missing.")
  Y
}

from_edge_list <- function(Y, symmetric) {
  if (!isTRUE(symmetric) && !isFALSE(symmetric)) {
    fail("An edge list needs symmetric = TRUE, or FALSE if its edges have a direction.")
  }
  Y <- read_edge_list(Y)
  ends <- c(as.vector(Y[[1]]), as.vector(Y[[2]]))
  # A factor's levels can name nodes that have no edges.
  nodes <- unique(c(levels(Y[[1]]), levels(Y[[2]]), sort(unique(ends), method = "radix")))
  as_graph(nodes, matrix(match(ends, nodes), ncol = 2), Y$weight, !symmetric)
}

# Entries that come after the fit, whose rows or columns along `axes` are those of the fit.
in_fit <- function(Y, fit, axes = 1:2) {
  for (axis in axes) {
    side <- c("row", "column")[axis]
    unlabelled <- is.null(fit$dimnames[[axis]]) && !isTRUE(fit$numbered[axis])
    if (are_triplets(Y)) {
      Y$triplets[[side]] <- positions_in(Y$triplets[[side]], fit, axis)
      Y$placed <- 1:2 %in% axes
    } else if (unlabelled) {
      if (length(Y$nodes) %in% seq_len(fit$dim[axis] - 1)) fail("The graph lacks some nodes.")
      Y[paste0(side, "s")] <- list(NULL)
    }
  }
  Y
}

are_triplets <- function(Y) {
  !is.null(Y$triplets) && is.null(Y$shape)
}

held_out_entries <- function(Y, fit) {
  if (is_edge_list(Y)) {
    fail("Held-out edges need their zeros too: pass the columns row, column and value.")
  }
  in_fit(as_entries(Y), fit)
}

# New rows (`axis` 1) or columns (2).
new_entries <- function(Y, fit, axis) {
  if (is_edge_list(Y)) {
    edges <- read_edge_list(Y)
    if (any(edges$weight <= 0)) fail("Every edge counts as a one, so remove those that are not.")
    new <- factor(edges[[axis]])
    linked <- matrix(FALSE, nlevels(new), fit$dim[3 - axis], dimnames = list(levels(new), NULL))
    linked[cbind(as.integer(new), positions_in(edges[[3 - axis]], fit, 3 - axis))] <- TRUE
    Y <- if (axis == 1) linked else t(linked)
  } else if (is.atomic(Y) && length(dim(Y)) < 2) {
    Y <- if (axis == 1) t(Y) else as.matrix(Y)
  }
  in_fit(as_entries(Y), fit, 3 - axis)
}

positions_in <- function(index, fit, axis) {
  positions <- find_in(index, fit, axis)
  unknown <- is.na(positions)
  if (any(unknown)) fail("There is no ", c("row", "column")[axis], " ", index[unknown][1], ".")
  positions
}

# Where each of these rows (or columns) stands in the fit, or NA.
find_in <- function(index, fit, axis) {
  names <- fit$dimnames[[axis]]
  positions <- if (!is.numeric(index)) {
    match(as_names(index), as_names(if (is.null(names)) seq_len(fit$dim[axis]) else names))
  } else if (isTRUE(fit$numbered[axis]) && !is.null(names)) {
    match(index, suppressWarnings(as.numeric(names)))
  } else {
    index
  }
  match(positions, seq_len(fit$dim[axis]))
}

# Covariates of Y's rows or columns. Beside numeric identifiers, line k without a name is for k.
as_side_covariates <- function(covariates, Y, axis, id) {
  if (is.null(covariates)) {
    return(NULL)
  }
  covariates <- with_ids(covariates, id)
  table <- as_covariates(covariates)
  labels <- sample_names(covariates)
  side <- c("row", "column")[axis]
  check_row_numbers(covariates, Y[[paste0(side, "s")]], paste0(side, "_covariates"))
  identifiers <- if (are_triplets(Y)) Y$triplets[[side]] else Y$nodes
  known <- if (is.null(identifiers)) Y[[paste0(side, "s")]] else sort(unique(identifiers))
  check_id_columns(covariates, known, paste0(side, "_covariates"))
  if (is.numeric(identifiers)) {
    numbers <- suppressWarnings(as.numeric(if (is.null(labels)) seq_len(nrow(table)) else labels))
    if (!anyNA(numbers)) labels <- numbers
  } else if (!is.null(identifiers) && is.null(labels)) {
    fail(side, "_covariates needs row names or id, by which to match it to Y.")
  }
  list(table = table, labels = labels)
}

as_entry_folds <- function(labels) {
  if (length(dim(labels)) == 2) as_values(as_folds(as.matrix(labels))) else as_folds(labels)
}
