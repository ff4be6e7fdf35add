# The elements of a fit, under the names of the data.

new_fit <- function(fields) {
  if (fields$estimator == "MatrixScaler") {
    return(new_scaler(fields))
  }
  fields <- with_names(fields, fields)
  for (kind in intersect(c("intervals", "permutation_test", "bootstrap"), names(fields))) {
    fields[[kind]] <- with_names(fields[[kind]], fields)
  }
  parts <- fields$parts
  if (identical(fields$method, "posterior")) {
    fields[c("lam", "loss")] <- list(NA_real_, NA_character_)
  } else if (is_average(parts)) {
    names <- sprintf("part %d (%.0f%%)", seq_len(nrow(parts)), 100 * parts$share)
    settings <- c("rank", "lam", "loss")
    fields[settings] <- lapply(parts[settings], stats::setNames, names)
  }
  structure(fields, class = c(if (fields$estimator == "ProbabilityMatrix") "smmk_matrix", "smmk"))
}

# Parts that each have a class are not averaged.
is_average <- function(parts) {
  nrow(parts) > 1 && is.null(parts$class)
}

# A field's own name says what runs along its axes. Three or more classes add one.
with_names <- function(fields, fit) {
  classes <- if (length(fit$classes) > 2) list(fit$classes)
  for (name in names(Filter(length, fields))) {
    along <- switch(sub("_.*", "", name),
      row = fit$dimnames[1],
      column = fit$dimnames[2],
      covariate = list(unlist(fit$covariate_names))
    )
    fields[[name]] <- switch(sub("^(row|column)_|_(low|high)$", "", name),
      coordinates = name_axes(fields[[name]], c(along, list(names(fields[[name]])))),
      loadings = name_axes(fields[[name]], c(classes, along, list(NULL))),
      importances = ,
      frequency = ,
      p_values = ,
      covariate = name_axes(fields[[name]], c(classes, along)),
      covariate_coef = name_axes(fields[[name]], c(classes, levels_if_any(fields), along)),
      importance_range = name_axes(fields[[name]], c(list(c("low", "high")), classes, along)),
      entry_p_values = name_axes(fields[[name]], fit$dimnames),
      coef = name_axes(fields[[name]], c(fit$dimnames, classes)),
      fields[[name]]
    )
  }
  fields
}

# The covariates' effects have an axis for the level unless the levels share one score.
levels_if_any <- function(fit) {
  others <- if (length(fit$classes) > 2) 2 else 1
  if (length(dim(fit$covariate_coef)) > others) list(signif(fit$levels, 4))
}

# `names` are those of the last axes.
name_axes <- function(values, names) {
  count <- max(length(dim(values)), 1)
  names <- utils::tail(c(vector("list", count), names), count)
  if (is.data.frame(values)) {
    if (!anyDuplicated(names[[1]])) rownames(values) <- names[[1]]
  } else if (is.list(values) || is.null(unlist(names))) {
    return(values)
  } else if (count == 1) {
    names(values) <- names[[1]]
  } else {
    dimnames(values) <- names
  }
  values
}

# Python's n x fits matrix as a vector or, for three or more classes, with named columns.
by_class <- function(values, fit, names) {
  if (NCOL(values) == 1) {
    return(stats::setNames(as.vector(values), names))
  }
  dimnames(values) <- list(names, fit$classes)
  values
}

# Fits that earlier releases saved may lack these, so they are then found when they are read.
#' @export
`[[.smmk` <- function(x, i, ...) {
  value <- NextMethod()
  if (!is.null(value) || !is.character(i) || length(i) != 1) {
    return(value)
  }
  switch(i,
    row_importances = ,
    column_importances = with_names(call_python("importances", state = x$state), x)[[i]],
    parts = call_python("parts", state = x$state)
  )
}

#' @export
`$.smmk` <- function(x, name) {
  x[[name, exact = FALSE]]
}

training_field <- function(fit, name) {
  if (is.null(fit[[name]])) fail("This model was not fitted in R, so it holds no training data.")
  fit[[name]]
}

training_samples <- function(fit) {
  sample_names(fit$fitted.values)
}
