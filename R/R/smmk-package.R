#' @importFrom stats coef confint fitted predict residuals
NULL
