#' Move a model between sessions and languages
#'
#' The file is the one that Python's `save` writes and `smmk.load` reads. It holds no code, and so
#' no formula: a model that is read from it takes the columns of `fit$covariates`. To keep the
#' whole of a fit for R, use [saveRDS()].
#'
#' @param fit A fitted model, or a [matrix_scaler()].
#' @param path The file.
#' @return `load_model()` returns the model, without the training responses and fitted values.
#' @examplesIf has_smmk()
#' serology <- load_covid_serology()
#' path <- tempfile()
#' save_model(matrix_classifier(serology$X, serology$y, 1, 0.01, "hinge"), path)
#' load_model(path)
#' @export
save_model <- function(fit, path) {
  call_python("save", state = fit$state, path = path.expand(path))
  invisible(path)
}

#' @rdname save_model
#' @export
load_model <- function(path) {
  new_fit(call_python("load", path = path.expand(path)))
}
