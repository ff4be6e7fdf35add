# Covariates, as a table or by a formula. A formula's `design` is what lm() keeps for predict().

as_covariates <- function(covariates) {
  if (is.language(covariates)) fail("These covariates must be a data frame, not a formula.")
  if (is.null(covariates) || is.data.frame(covariates)) {
    return(covariates)
  }
  if (length(dim(covariates)) < 2) data.frame(z = c(covariates)) else as.data.frame(covariates)
}

is_formula <- function(covariates) {
  inherits(covariates, "formula")
}

design_of <- function(formula, data) {
  refuse_special_terms(formula[[length(formula)]])
  codes <- fill_codes(formula, data)
  data <- without_codes(data, codes)
  frame <- model_frame(formula, data, drop.unused.levels = TRUE)
  terms <- attr(frame, "terms")
  if (attr(terms, "response")) fail("covariates must be a one-sided formula, as in ~ age + sex.")
  if (!is.null(attr(terms, "offset"))) fail("covariates cannot have an offset.")
  if (!attr(terms, "intercept")) fail("The model always has an intercept, so leave it in.")
  if (!length(attr(terms, "term.labels"))) fail("The formula has no covariates. Leave it out.")
  environment(terms) <- formula_environment(terms, names(data), nrow(frame))
  matrix <- as_smmk_error(stats::model.matrix(terms, frame))
  design <- list(
    terms = terms, xlevels = stats::.getXlevels(terms, frame),
    contrasts = attr(matrix, "contrasts"), codes = codes
  )
  list(design = design, covariates = without_intercept(matrix))
}

# Values such as -999 are found before a function such as scale() can disguise them.
fill_codes <- function(formula, data) {
  used <- Filter(function(values) is.numeric(values) && is.null(dim(values)),
                 as.list(data)[intersect(all.vars(formula), names(data))])
  Filter(length, lapply(used, function(values) call_python("fill_codes", values = values)))
}

without_codes <- function(data, codes) {
  for (name in intersect(names(codes), names(data))) {
    coded <- data[[name]] %in% codes[[name]]
    if (any(coded)) {
      text <- paste0(name, " is ", data[[name]][coded][1], " in ", sum(coded), " sample(s), far ",
                     "from its other values. That was taken to mean missing.")
      warning(warningCondition(text, class = "smmk_warning"))
      data[[name]][coded] <- NA
    }
  }
  data
}

# Other packages give these a meaning that model.matrix() does not know, and would fit as numbers.
refuse_special_terms <- function(term) {
  if (!is.call(term)) {
    return()
  }
  name <- sub(".*::", "", deparse(term[[1]]))
  if (name %in% c("|", "||", "cluster", "strata", "frailty", "Error", "s", "te", "ti")) {
    fail(
      "covariates cannot have the term ", deparse1(term), ". Adjust for a centre with factor(), ",
      "keep related samples together with groups, and fit a curve with splines::ns()."
    )
  }
  if (name %in% c("+", "-", "*", ":", "/", "^", "(", "%in%")) lapply(term[-1], refuse_special_terms)
}

# Rows with NA stay, to be filled, rather than being dropped from under their matrices.
model_frame <- function(formula, data, ...) {
  as_smmk_error(stats::model.frame(formula, data, na.action = stats::na.pass, ...))
}

as_smmk_error <- function(expression) {
  tryCatch(expression, error = function(error) {
    fail("The covariates' formula failed: ", conditionMessage(error))
  })
}

without_intercept <- function(matrix) {
  as.data.frame(matrix[, -1, drop = FALSE], row.names = FALSE)
}

# Only the functions and constants that the formula uses. The caller's own environment would take
# all its data into saveRDS(), and would supply the training samples' values to predict().
formula_environment <- function(terms, columns, n) {
  calls <- attr(terms, "predvars")
  kept <- new.env(parent = baseenv())
  for (name in setdiff(all.names(calls), columns)) {
    mode <- if (name %in% all.vars(calls)) "any" else "function"
    value <- get0(name, environment(terms), mode)
    of_samples <- n %in% c(NROW(value), if (is.list(value)) vapply(value, NROW, 1))
    if (!of_samples && !identical(value, get0(name, baseenv()))) kept[[name]] <- value
  }
  kept
}

evaluate_design <- function(design, data) {
  data <- without_codes(data, design[["codes"]])
  # A lone NA is logical, whatever its variable was.
  for (name in names(data)[vapply(data, function(x) is.logical(x) && all(is.na(x)), TRUE)]) {
    is_logical <- identical(unname(attr(design$terms, "dataClasses")[name]), "logical")
    kind <- if (name %in% names(design$xlevels)) "character" else "numeric"
    if (!is_logical) mode(data[[name]]) <- kind
  }
  frame <- model_frame(design$terms, data, xlev = design$xlevels)
  as_smmk_error(stats::.checkMFClasses(attr(design$terms, "dataClasses"), frame))
  without_intercept(stats::model.matrix(design$terms, frame, contrasts.arg = design$contrasts))
}

# The covariates of the matrices X, as the fit takes them.
covariates_for <- function(fit, X, covariates, data = NULL, id = NULL) {
  if (is_formula(covariates)) {
    check_formula(fit, covariates)
    covariates <- NULL
  }
  if (!is.null(covariates) && !is.null(data)) fail("Give either covariates or data, not both.")
  joins <- c(id, intersect(fit[["id"]], c(names(covariates), names(data))))
  if (dim(X$values)[3] > 1) check_named(X, if (length(joins)) joins)
  table <- in_sample_order(X, covariates = identified(fit, covariates, data, id))$covariates
  if (is.null(table) == has_covariates(fit)) {
    if (!is.null(table)) fail("This model was fitted without covariates, so it cannot use any.")
    name <- if (is.null(fit$design)) "covariates" else "data"
    fail("This model was fitted with covariates. Pass those of these matrices as ", name, ".")
  }
  table <- as_covariates(table)
  if (!is.null(fit$design)) {
    return(evaluate_design(fit$design, table))
  }
  wanted <- fit$covariate_columns
  if (length(wanted) && all(wanted %in% names(table))) table[names(table) %in% wanted] else table
}

# The table that was given, with the samples' names for its row names if it has a column of them.
identified <- function(fit, covariates, data, id = NULL) {
  check_id(id, covariates, data)
  table <- if (!is.null(data)) data else if (!is_formula(covariates)) covariates
  with_ids(table, if (is.null(id)) fit[["id"]] else id)
}

check_formula <- function(fit, formula) {
  if (!identical(deparse(formula), fit$design$formula)) {
    fail("The fit has no such formula. It keeps its own, so pass only the data.")
  }
}

has_covariates <- function(fit) {
  # A fit from release 0.2.0 or before has only the names.
  if (is.null(fit[["needs_covariates"]])) {
    return(length(fit$covariate_names) > 0 || length(fit$covariate_columns) > 0)
  }
  fit$needs_covariates
}

check_new_levels <- function(new_levels, design) {
  if (identical(new_levels, "average") && length(design$xlevels)) {
    fail("A formula refuses new levels, as in lm(). For new_levels, pass a data frame instead.")
  }
}
