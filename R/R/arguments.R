# Every argument is used or refused.

# What users of glmnet, and of the Python package, may try.
hints <- c(
  x = "The matrices are X.",
  lambda = "The weight of the penalty is lam.",
  nlambda = "Give lam the values to try.",
  lambda.min.ratio = "Give lam the values to try.",
  s = "A fit keeps no path of penalties. Use update(fit, lam = ) for another.",
  exact = "A fit keeps no path of penalties. Use update(fit, lam = ) for another.",
  nfolds = "The number of folds is cv.",
  family = "The type of y sets the model: a factor gives classes, and numbers a regression.",
  alpha = "Choose the penalty by name, as in penalty = \"lasso\".",
  standardize = "Use penalty = \"standardised\", or matrix_scaler().",
  penalty.factor = "Pass what is not to be penalised as covariates.",
  type.measure = "The measure for cross-validation is scoring.",
  parallel = "The number of cores is n_jobs.",
  maxit = "Use max_iter.",
  thresh = "Use tol.",
  trace.it = "Use verbose.",
  newx = "New matrices are newdata.",
  X_new = "New matrices are newdata.",
  sample_weight = "Use weights.",
  shape = "A flat table takes dim, in R's column order."
)

refuse_names <- function(names) {
  if (length(names)) {
    advice <- unique(hints[intersect(names, names(hints))])
    names[!nzchar(names)] <- "one without a name"
    fail(paste(c(paste0("Unused argument: ", toString(names), "."), advice), collapse = " "))
  }
}

dot_names <- function(...) {
  names <- ...names()
  if (is.null(names)) character(...length()) else replace(names, is.na(names), "")
}

refuse_dots <- function(...) {
  refuse_names(dot_names(...))
}

# The options of a fit. Python refuses those that its estimator lacks.
fit_options <- function(...) {
  names <- dot_names(...)
  refuse_names(names[names %in% c("", names(hints))])
  list(...)
}

# The options of an inference method that say how to run it.
run_options <- function(...) {
  refuse_names(setdiff(dot_names(...), c("random_state", "n_jobs", "verbose")))
  with_defaults(list(...))
}

with_defaults <- function(options, foldid = NULL) {
  if (!is.null(foldid)) {
    if (!is.null(options[["cv"]])) fail("Give either foldid or cv, not both.")
    options$cv <- foldid
  }
  if (is.null(options$random_state)) options$random_state <- sample.int(.Machine$integer.max, 1)
  if (is.null(options$verbose)) options["verbose"] <- list(default_verbose())
  options
}

# Fold labels as numbers or text, in the shape that they came in.
as_folds <- function(labels) {
  if (is.null(labels) || is.numeric(labels)) {
    return(labels)
  }
  structure(as.character(labels), dim = dim(labels), dimnames = dimnames(labels))
}

# As match.arg(), with this package's class of error.
one_of <- function(value, choices, name = "type") {
  found <- if (is.character(value) && length(value) == 1) pmatch(value, choices) else NA
  if (is.na(found)) fail(name, " must be one of ", toString(dQuote(choices, FALSE)), ".")
  choices[found]
}

given <- function(...) {
  Filter(Negate(is.null), list(...))
}

check_label <- function(fit, label) {
  if (is.null(label)) {
    return()
  }
  if (length(fit$classes) <= 2) fail("label picks one of three or more classes.")
  if (length(label) != 1 || !label %in% fit$classes) {
    fail("label must be one of ", toString(fit$classes), ".")
  }
  fit$classes[match(label, fit$classes)]
}
