#' Bundled data sets
#'
#' * `load_covid_serology()`: antibody responses in 270 blood samples of COVID-19 patients, 6
#'   antigens by 11 receptors, labelled severe or deceased.
#' * `load_japanese_vowels()`: 640 utterances by nine speakers, 12 cepstral coefficients by 29
#'   frames. Frames past an utterance's `lengths` repeat its last one.
#' * `load_landsat()`: 6435 satellite patches, 4 bands by 9 pixels, in six classes. `train` marks
#'   the data set's own training part.
#' * `load_liver()`: 1945 `visits` of 312 `patients` with primary biliary cirrhosis, with seven
#'   blood tests, some missing. The row names of `patients` are the `id` of the visits.
#' * `load_senate()`: 645 roll calls of the 109th US Senate; 1 is yea, 0 nay, `NA` no vote. The
#'   first row holds the President's announced positions.
#'
#' @param subset `"all"`, `"train"` or `"test"`.
#' @return A list with `X` and `y`; with `visits` and `patients`; or with `Y`, `party` and `state`.
#' @source Serology: Zohar et al. (2020) and Tan et al. (2021), through the Python package
#'   tensorly. Landsat: Ashwin Srinivasan, UCI Statlog. Senate: Keith Poole and Jeff Lewis.
#'   Vowels: Mineichi Kudo, Jun Toyama and Masaru Shimbo, UCI. Liver: Murtaugh et al. (1994),
#'   through the package survival.
#' @examplesIf has_smmk()
#' dim(load_covid_serology()$X)
#' table(load_landsat()$y)
#' table(load_senate()$party)
#' @export
load_covid_serology <- function() {
  data <- dataset("load_covid_serology")
  list(X = named_array(data), y = factor(data$y, 0:1, data$target_names))
}

#' @rdname load_covid_serology
#' @export
load_japanese_vowels <- function(subset = "all") {
  data <- dataset("load_japanese_vowels", subset = subset)
  list(X = named_array(data), y = factor(data$y), train = data$train, lengths = data$lengths)
}

#' @rdname load_covid_serology
#' @export
load_landsat <- function(subset = "all") {
  data <- dataset("load_landsat", subset = subset)
  list(X = named_array(data), y = factor(data$y), train = data$train)
}

#' @rdname load_covid_serology
#' @export
load_liver <- function() {
  data <- dataset("load_liver")
  rownames(data$patients) <- as.character(data$patients$id)
  data$patients[c("sex", "status")] <- lapply(data$patients[c("sex", "status")], factor)
  data
}

#' @rdname load_covid_serology
#' @export
load_senate <- function() {
  data <- dataset("load_senate")
  dimnames(data$Y) <- list(data$row_names, data$column_names)
  by_voter <- function(values) stats::setNames(factor(values), data$row_names)
  list(Y = data$Y, party = by_voter(data$party), state = by_voter(data$state))
}

dataset <- function(name, ...) {
  call_python("dataset", name = name, options = list(...))
}
