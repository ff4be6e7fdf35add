#' @importFrom stats coef fitted predict residuals
NULL
