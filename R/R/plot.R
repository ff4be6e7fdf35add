#' Plot a fit
#'
#' `plot()` draws with base graphics, and `autoplot()` returns the same plot for ggplot2. An
#' argument that the chosen plot does not use is an error.
#'
#' @param x,object A fitted model.
#' @param which What to draw; the default depends on the model.
#'   * `"coefficients"`: B as a heat map.
#'   * `"levels"`: its leading entries across the levels.
#'   * `"rows"`, `"columns"`: their importances, with any ranges that inference has found.
#'   * `"curves"`: the rows' curves of a panel kernel.
#'   * `"lam"`, `"rank"`, `"H"`: cross-validation curves.
#'   * `"reliability"`: on held-out `X` and `y`, or after [cross_validate()].
#'   * `"link"`: the estimate against the score of `X`.
#'   * `"matrix"`: a probability matrix beside its data.
#'   * `"convergence"`: the objective after each sweep.
#' @param X,y,covariates,data Data for `"reliability"` and `"link"`. For a probability matrix, `X`
#'   holds the held-out entries.
#' @param level For `"coefficients"`, the level to show.
#' @param label With three or more classes, the class to show.
#' @param ... For `plot()`, passed to the graphics function, as in `main = "Title"`. For
#'   `autoplot()`, any of the arguments above and below, by name.
#' @param standardised For `"coefficients"`, `TRUE` shows the effect of one standard deviation.
#' @param alpha For `"coefficients"`, marks the entries whose p-value from [permutation_test()] is
#'   at most this.
#' @param top For `"rows"` and `"columns"`, how many to show; by default 20. For `"curves"`, 9.
#' @param bins For `"reliability"`, how many; by default 10.
#' @param sort For `"matrix"`, `FALSE` keeps the order of the data.
#' @return `plot()` returns the plotted numbers, invisibly, and `autoplot()` a ggplot.
#' @examplesIf has_smmk()
#' serology <- load_covid_serology()
#' fit <- smmk(serology$X, serology$y, loss = "logistic", directions = "shared")
#' plot(fit)
#' plot(fit, "lam")
#' plot(fit, "link", serology$X, serology$y)
#' if (requireNamespace("ggplot2", quietly = TRUE)) ggplot2::autoplot(fit, "rows")
#' @export
plot.smmk <- function(x, which = NULL, X = NULL, y = NULL, covariates = NULL, level = NULL,
                      label = NULL, ..., data = NULL, standardised = NULL, alpha = NULL, top = NULL,
                      bins = NULL, sort = NULL) {
  refuse_names(intersect(dot_names(...), names(hints)))
  painters <- list(
    coefficients = draw_coefficients, levels = draw_levels, rows = draw_importance,
    columns = draw_importance, lam = draw_cv, rank = draw_cv, H = draw_cv,
    reliability = draw_reliability, link = draw_link, matrix = draw_matrix,
    convergence = draw_convergence, curves = draw_curves
  )
  which <- plot_name(which, x)
  view <- view_of(x, which, do.call(given, mget(unique(unlist(plot_arguments))), quote = TRUE))
  painters[[which]](view, list(which = which, fit = x), ...)
  invisible(view)
}

# Calls a graphics function with defaults that the user's `...` may override.
draw <- function(painter, defaults, ...) {
  do.call(painter, utils::modifyList(defaults, list(...)))
}

margin_for <- function(names) {
  1.5 + 0.45 * min(max(nchar(names), 2), 20)
}

heat_map <- function(values, rows, columns, colours, limits, marked = NULL, ...) {
  old <- graphics::par(mar = c(margin_for(columns), margin_for(rows), 3, 1))
  on.exit(graphics::par(old))
  draw(graphics::image, list(
    x = 0:ncol(values) + 0.5, y = 0:nrow(values) + 0.5, z = t(values), col = colours,
    zlim = limits, ylim = c(nrow(values), 0) + 0.5, axes = FALSE, xlab = "", ylab = ""
  ), ...)
  for (side in which(c(length(columns), length(rows)) > 0)) {
    names <- list(columns, rows)[[side]]
    graphics::axis(side, seq_along(names), names, tick = FALSE, las = 2, cex.axis = 0.8)
  }
  if (length(marked)) graphics::points(marked[, 2], marked[, 1], pch = 21, bg = 1, col = "white")
  graphics::box()
}

draw_coefficients <- function(view, about, ...) {
  reach <- effect_reach(view)
  colours <- grDevices::hcl.colors(51, "Blue-Red 3")
  draw(heat_map, list(
    values = view$values, rows = view$rows, columns = view$columns, colours = colours,
    limits = c(-reach, reach), marked = view$marked,
    main = sprintf("B, from %.3g (blue) to %.3g (red)", -reach, reach)
  ), ...)
}

draw_levels <- function(view, about, ...) {
  colours <- seq_along(view$columns)
  draw(graphics::matplot, list(
    x = view$rows, y = view$values, type = "l", lty = 1, col = colours, xlab = "level",
    ylab = "entry of B / |B|"
  ), ...)
  graphics::legend("topright", view$columns, col = colours, lty = 1, cex = 0.8, bg = "white")
}

draw_importance <- function(view, about, ...) {
  old <- graphics::par(mar = c(5, margin_for(view$name), 3, 1))
  on.exit(graphics::par(old))
  middles <- draw(graphics::barplot, list(
    height = rev(view$importance), names.arg = rev(view$name), horiz = TRUE, las = 1,
    xlim = range(0, view$importance, view$high), xlab = paste("importance of the", about$which)
  ), ...)
  if (!is.null(view$low)) graphics::segments(rev(view$low), middles, rev(view$high), middles)
}

draw_curves <- function(view, about, ...) {
  rows <- unique(view$row)
  old <- graphics::par(mfrow = grDevices::n2mfrow(length(rows)), mar = c(4, 4, 1, 1))
  on.exit(graphics::par(old))
  for (row in rows) {
    curve <- view[view$row == row, ]
    draw(graphics::plot, list(
      x = curve$value, y = curve$effect, type = "l", ylim = range(view$effect), xlab = row,
      ylab = "effect"
    ), ...)
    graphics::abline(h = 0, lty = 3)
  }
}

draw_cv <- function(view, about, ...) {
  curves <- factor(view$curve)
  low <- view$cv_loss - view$cv_se
  high <- view$cv_loss + view$cv_se
  draw(graphics::plot, list(
    x = view$x, y = view$cv_loss, log = "x", ylim = range(low, high), col = curves, pch = 20,
    xlab = about$which, ylab = "cross-validated loss"
  ), ...)
  graphics::segments(view$x, low, view$x, high, col = curves, lwd = 0.5)
  colours <- seq_len(nlevels(curves))
  for (k in colours) {
    graphics::lines(view[as.integer(curves) == k, c("x", "cv_loss")], col = k)
  }
  graphics::points(view[view$chosen, c("x", "cv_loss")], cex = 2.5)
  graphics::legend("top", levels(curves), col = colours, lty = 1, cex = 0.7, bty = "n")
}

draw_reliability <- function(view, about, ...) {
  draw(graphics::plot, list(
    x = view$predicted, y = view$observed, type = "b", xlim = 0:1, ylim = 0:1,
    xlab = "predicted probability", ylab = "observed frequency"
  ), ...)
  graphics::segments(view$predicted, view$low, view$predicted, view$high)
  graphics::abline(0, 1, lty = 3)
}

draw_link <- function(view, about, ...) {
  draw(graphics::plot, list(
    x = view$score, y = view$estimate, pch = 20, ylim = range(view$estimate, view$response),
    xlab = "score", ylab = "estimated E[y | X]"
  ), ...)
  if (!is.null(view$response)) graphics::points(view$score, view$response, pch = 3, col = "grey")
}

draw_matrix <- function(view, about, ...) {
  panels <- matrix_panels(view, about$fit)
  old <- graphics::par(mfrow = c(1, length(panels)))
  on.exit(graphics::par(old))
  for (title in names(panels)) {
    values <- panels[[title]]
    draw(heat_map, list(
      values = values, rows = as.character(rownames(values)),
      columns = as.character(colnames(values)), colours = grDevices::hcl.colors(51), limits = 0:1,
      main = title
    ), ...)
  }
}

draw_convergence <- function(view, about, ...) {
  draw(graphics::plot, list(
    x = c(1, max(lengths(view))), y = range(unlist(view)), type = "n", xlab = "sweep",
    ylab = "objective / final objective"
  ), ...)
  for (history in view) graphics::lines(history, type = "o", pch = 20)
}
