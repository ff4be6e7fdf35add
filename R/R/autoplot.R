utils::globalVariables(".data")

#' @rdname plot.smmk
#' @exportS3Method ggplot2::autoplot
autoplot.smmk <- function(object, which = NULL, ...) { # nolint: object_name_linter.
  refuse_names(setdiff(dot_names(...), unlist(plot_arguments)))
  builders <- list(
    coefficients = gg_coefficients, levels = gg_levels, rows = gg_importance,
    columns = gg_importance, lam = gg_cv, rank = gg_cv, H = gg_cv, reliability = gg_reliability,
    link = gg_link, matrix = gg_matrix, convergence = gg_convergence, curves = gg_curves
  )
  which <- plot_name(which, object)
  builders[[which]](view_of(object, which, given(...)), list(which = which, fit = object))
}

cells_of <- function(values) {
  data.frame(row = c(row(values)), column = c(col(values)), value = c(values))
}

# Cells go by position, since names may repeat. A long side shows only some of its names.
gg_heat_map <- function(cells, rows, columns) {
  ticks <- function(names) {
    at <- seq_along(names)
    at[(at - 1) %% ceiling(length(names) / 30) == 0]
  }
  ggplot2::ggplot(cells, ggplot2::aes(.data$column, .data$row)) +
    ggplot2::geom_raster(ggplot2::aes(fill = .data$value)) +
    ggplot2::scale_x_continuous(
      NULL, ticks(columns), labels = as.character(columns[ticks(columns)]), expand = c(0, 0),
      guide = ggplot2::guide_axis(angle = 90)
    ) +
    ggplot2::scale_y_reverse(
      NULL, breaks = ticks(rows), labels = as.character(rows[ticks(rows)]), expand = c(0, 0)
    )
}

gg_coefficients <- function(view, about) {
  limits <- c(-1, 1) * effect_reach(view)
  plot <- gg_heat_map(cells_of(view$values), view$rows, view$columns) +
    ggplot2::scale_fill_distiller("effect", palette = "RdBu", limits = limits)
  if (!length(view$marked)) {
    return(plot)
  }
  plot + ggplot2::geom_point(data = data.frame(row = view$marked[, 1], column = view$marked[, 2]))
}

gg_levels <- function(view, about) {
  cells <- cells_of(view$values)
  paths <- data.frame(
    level = view$rows[cells$row], entry = view$columns[cells$column], value = cells$value
  )
  ggplot2::ggplot(paths, ggplot2::aes(.data$level, .data$value, colour = .data$entry)) +
    ggplot2::geom_line(na.rm = TRUE) +
    ggplot2::labs(y = "entry of B / |B|")
}

gg_importance <- function(view, about) {
  view$place <- factor(rev(seq_len(nrow(view))))
  plot <- ggplot2::ggplot(view, ggplot2::aes(.data$importance, .data$place)) +
    ggplot2::geom_col() +
    ggplot2::scale_y_discrete(NULL, labels = rev(view$name)) +
    ggplot2::labs(x = paste("importance of the", about$which))
  if (is.null(view$low)) {
    return(plot)
  }
  plot + ggplot2::geom_linerange(ggplot2::aes(xmin = .data$low, xmax = .data$high))
}

gg_curves <- function(view, about) {
  view$row <- factor(view$row, unique(view$row))
  ggplot2::ggplot(view, ggplot2::aes(.data$value, .data$effect)) +
    ggplot2::geom_hline(yintercept = 0, linetype = "dotted") +
    ggplot2::geom_line() +
    ggplot2::facet_wrap("row", scales = "free_x")
}

gg_cv <- function(view, about) {
  view[c("low", "high")] <- list(view$cv_loss - view$cv_se, view$cv_loss + view$cv_se)
  ggplot2::ggplot(view, ggplot2::aes(.data$x, .data$cv_loss, colour = .data$curve)) +
    ggplot2::geom_pointrange(ggplot2::aes(ymin = .data$low, ymax = .data$high), size = 0.2) +
    ggplot2::geom_line() +
    ggplot2::geom_point(data = view[view$chosen, ], shape = 1, size = 5, colour = "black") +
    ggplot2::scale_x_log10() +
    ggplot2::labs(x = about$which, y = "cross-validated loss", colour = NULL)
}

gg_reliability <- function(view, about) {
  ggplot2::ggplot(view, ggplot2::aes(.data$predicted, .data$observed)) +
    ggplot2::geom_pointrange(ggplot2::aes(ymin = .data$low, ymax = .data$high)) +
    ggplot2::geom_line() +
    ggplot2::geom_abline(linetype = "dotted") +
    ggplot2::coord_cartesian(xlim = 0:1, ylim = 0:1) +
    ggplot2::labs(x = "predicted probability", y = "observed frequency")
}

gg_link <- function(view, about) {
  points <- as.data.frame(Filter(length, view))
  plot <- ggplot2::ggplot(points, ggplot2::aes(.data$score, .data$estimate)) +
    ggplot2::geom_point() +
    ggplot2::labs(y = "estimated E[y | X]")
  if (is.null(view$response)) {
    return(plot)
  }
  plot + ggplot2::geom_point(ggplot2::aes(y = .data$response), shape = 3, colour = "grey50")
}

gg_matrix <- function(view, about) {
  panels <- matrix_panels(view, about$fit)
  cells <- do.call(rbind, unname(lapply(panels, cells_of)))
  cells$panel <- gl(length(panels), length(panels[[1]]), labels = names(panels))
  gg_heat_map(cells, rownames(panels[[1]]), colnames(panels[[1]])) +
    ggplot2::facet_wrap("panel") +
    ggplot2::scale_fill_viridis_c("probability", limits = 0:1, na.value = "grey80")
}

gg_convergence <- function(view, about) {
  sweeps <- data.frame(
    fit = rep(seq_along(view), lengths(view)), sweep = sequence(lengths(view)),
    objective = unlist(view)
  )
  ggplot2::ggplot(sweeps, ggplot2::aes(.data$sweep, .data$objective, group = .data$fit)) +
    ggplot2::geom_line() +
    ggplot2::geom_point() +
    ggplot2::labs(y = "objective / final objective")
}
