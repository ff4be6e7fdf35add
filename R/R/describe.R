#' Describe a fit
#'
#' `coef()` gives B: a d1 x d2 matrix for a classifier, and a d1 x d2 x (H - 1) array for a
#' ladder, with a last axis for three or more classes. `tidy()` and `glance()` are broom's.
#'
#' @param x,object A fitted model.
#' @param label With three or more classes, the class that `tidy()` describes.
#' @param ... Not used.
#' @return `summary()` has the printed `text` and its `tables` as data frames. `tidy()` has a row
#'   for each entry of B (that of the shared score or middle level) or, for kernels and
#'   probability matrices, the importance of each leading row and column. `glance()` has one row,
#'   or one for each of three or more classes.
#' @examplesIf has_smmk()
#' serology <- load_covid_serology()
#' fit <- matrix_classifier(serology$X, serology$y, rank = 1, lam = 0.01, loss = "logistic")
#' summary(fit)
#' round(coef(fit), 2)
#' update(fit, rank = 2)
#' @export
summary.smmk <- function(object, ...) {
  structure(call_python("summary", state = object$state), class = "summary.smmk")
}

#' @rdname summary.smmk
#' @export
print.summary.smmk <- function(x, ...) {
  cat(x$text, "\n", sep = "")
  invisible(x)
}

#' @rdname summary.smmk
#' @export
print.smmk <- function(x, ...) {
  if (!is.null(x$call)) cat("Call: ", deparse(x$call, 100, nlines = 1), "\n\n", sep = "")
  facts <- unlist(x$facts)
  cat(paste(format(paste0(names(facts), ":")), facts), sep = "\n")
  invisible(x)
}

#' @rdname summary.smmk
#' @export
coef.smmk <- function(object, ...) {
  values <- call_python("coef", state = object$state)
  leading <- rev(seq_len(length(dim(values)) - 2))
  values <- aperm(values, c(length(leading) + 1:2, leading))
  dimnames(values) <- c(
    object$dimnames,
    if (!is.null(object$levels)) list(signif(object$levels, 4)),
    if (length(object$classes) > 2) list(object$classes)
  )
  values
}

#' @rdname summary.smmk
#' @exportS3Method generics::tidy
tidy.smmk <- function(x, label = NULL, ...) { # nolint: object_name_linter.
  if (x$linear && !inherits(x, "smmk_matrix")) {
    B <- view_of(x, "coefficients", label)
    entries <- expand.grid(row = B$rows, column = B$columns, stringsAsFactors = FALSE)
    return(data.frame(entries, estimate = as.vector(B$values)))
  }
  do.call(rbind, lapply(c("rows", "columns"), function(side) {
    tryCatch(data.frame(side, view_of(x, side, label)), smmk_error = function(error) NULL)
  }))
}

#' @rdname summary.smmk
#' @exportS3Method generics::glance
glance.smmk <- function(x, ...) { # nolint: object_name_linter.
  fields <- x[c("estimator", "nobs", "rank", "lam", "loss", "H", "directions", "cv_loss")]
  as.data.frame(lapply(fields, function(value) if (is.null(value)) NA else value))
}
