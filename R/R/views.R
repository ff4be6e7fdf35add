# The numbers behind each plot, which base graphics and ggplot2 both draw.

# The arguments that each plot uses.
plot_arguments <- list(
  coefficients = c("label", "level", "standardised", "alpha"),
  levels = "label",
  rows = c("label", "top"),
  columns = c("label", "top"),
  curves = c("label", "top"),
  lam = "label",
  rank = "label",
  H = "label",
  reliability = c("label", "X", "y", "covariates", "data", "bins"),
  link = c("label", "X", "y", "covariates", "data"),
  matrix = "sort",
  convergence = "label"
)

plot_name <- function(which, fit) {
  one_of(if (is.null(which)) default_plot(fit) else which, names(plot_arguments), "which")
}

default_plot <- function(fit) {
  if (inherits(fit, "smmk_matrix")) {
    "matrix"
  } else if (fit$linear) {
    "coefficients"
  } else if (any(unlist(fit$row_importances) > 0)) {
    "rows"
  } else if (any(unlist(fit$column_importances) > 0)) {
    "columns"
  } else {
    "convergence"
  }
}

view_of <- function(fit, which, arguments) {
  unused <- setdiff(names(arguments), plot_arguments[[which]])
  if (length(unused)) fail("The plot \"", which, "\" does not use ", toString(unused), ".")
  arguments$label <- check_label(fit, arguments$label)
  if (which == "matrix") {
    if (!inherits(fit, "smmk_matrix")) fail("This is not a probability matrix.")
    if (!is.null(fit$y)) arguments$Y <- training_entries(fit)
  }
  if (which %in% c("reliability", "link")) arguments <- with_plot_data(fit, which, arguments)
  do.call(call_python, c(list("view", state = fit$state, which = which), arguments))
}

with_plot_data <- function(fit, which, arguments) {
  of_entries <- inherits(fit, "smmk_matrix")
  describing <- intersect(c("y", "covariates", "data"), names(arguments))
  if (of_entries && length(describing)) fail("A probability matrix takes no ", describing[1], ".")
  if (is.null(arguments$X)) {
    if (which == "link") fail("The link is drawn on data: pass X.")
    if (length(describing)) fail(describing[1], " goes with X, so pass that too.")
    return(arguments)
  }
  data <- if (of_entries) {
    list(Y = held_out_entries(arguments$X, fit))
  } else {
    X <- like_fit(arguments$X, fit)
    covariates <- covariates_for(fit, X, arguments$covariates, arguments$data)
    table <- identified(fit, arguments$covariates, arguments$data)
    c(in_sample_order(X, y = arguments$y, covariates = table)["y"],
      list(X = X, covariates = covariates))
  }
  c(data, arguments[!names(arguments) %in% c("X", describing)])
}

# The data and the estimate of a probability matrix, in the order of the view.
matrix_panels <- function(view, fit) {
  lapply(given(observed = view$data, estimated = stats::fitted(fit)), function(values) {
    name_axes(values, fit$dimnames)[view$order[[1]], view$order[[2]], drop = FALSE]
  })
}

effect_reach <- function(view) {
  max(abs(view$values), .Machine$double.xmin)
}
