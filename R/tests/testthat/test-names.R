needs_python()

test_that("a tibble is joined by id, and is refused if it would be misread", {
  skip_if_not_installed("tibble")
  numbered <- array(X, dim(X), list(NULL, NULL, 99960L + 1:90))
  sorted <- tibble::tibble(id = 99960 + 1:90, age = people$age)[order(people$age), ]
  by_id <- setNames(y, 99960L + 1:90)
  expected <- single(X, y, covariates = ~age, data = people)
  refused(single(numbered, by_id, covariates = ~age, data = sorted), "pass id = \"id\"")
  refused(single(numbered, y, covariates = ~age, data = sorted, id = "id"), "unclear how y")
  for (fit in list(
    single(numbered, by_id, covariates = ~age, data = sorted, id = "id"),
    single(numbered, by_id, covariates = sorted, id = "id")
  )) {
    expect_equal(fit$covariate_coef, expected$covariate_coef)
    expect_equal(unname(predict(fit, numbered, "link", data = sorted)), fitted(expected))
    added <- generics::augment(fit, data = sorted)
    expect_equal(added$.fitted, fitted(expected)[added$id - 99960])
  }
  refused(predict(fit, X, data = sorted), "they have none")
  refused(single(numbered[, , 1:80], y[1:80], covariates = sorted, id = "id"), "unclear how y")
  refused(generics::augment(single(numbered, y), data = sorted), "pass id")
})

test_that("row covariates are joined by id", {
  rownames(Y) <- ids[1:20]
  table <- data.frame(who = ids[20:1], age = people$age[20:1])
  expected <- completed(Y, row_covariates = people$age[1:20])
  expect_equal(fitted(completed(Y, row_covariates = table, id = "who")), fitted(expected))
  refused(completed(Y, row_covariates = table), "pass id")
})

test_that("named dimensions may come in any order", {
  square <- array(X[1:3, , ], c(3, 3, 90), list(from = 1:3, to = 1:3, scan = ids))
  fit <- single(square, y)
  turned <- lapply(setNames(nm = ids), function(id) t(square[, , id]))
  for (form in list(aperm(square, c(2, 1, 3)), aperm(square, c(3, 2, 1)), turned)) {
    expect_equal(predict(fit, form, "link"), fitted(fit))
  }
  turned[[1]] <- square[, , 1]
  expect_equal(coef(single(turned, y)), coef(fit))
})

test_that("graphs are their weighted adjacency matrices, and any two types are two modes", {
  skip_if_not_installed("igraph")
  weights <- abs(X[1:3, , ]) * c(1 - diag(3))
  dimnames(weights) <- NULL
  as_graph <- function(k) igraph::graph_from_adjacency_matrix(weights[, , k], weighted = TRUE)
  expect_equal(coef(single(lapply(1:90, as_graph), y)), coef(single(weights, y)))
  graph <- igraph::make_graph(rbind(1:12, 13 + 1:12 %% 5), directed = FALSE)
  for (types in list(1:2, c("bee", "plant"))) {
    typed <- igraph::set_vertex_attr(graph, "type", value = rep(types, c(12, 5)))
    expect_equal(completed(typed)$dim, c(12, 5))
  }
})

test_that("numbers are the identifiers that have their text", {
  numbers <- na.omit(data.frame(row = c(row(Y)), column = c(col(Y)), value = c(Y)))
  text <- transform(numbers, row = as.character(row), column = as.character(column))
  fit <- completed(text)
  expect_equal(score(fit, numbers), score(fit, text))
})

test_that("newdata never reads the values of rows that the fit knows", {
  dimnames(Y) <- list(ids[1:20], letters[1:12])
  fit <- completed(Y)
  test <- data.frame(row = ids[c(3, 1, 3)], column = c("b", "a", "c"), value = c(0, 1, 1))
  expect_equal(predict(fit, newdata = test), fitted(fit)[as.matrix(test[1:2])])
  expect_equal(predict(fit, newdata = 1 - Y[2:1, ]), fitted(fit)[2:1, ])
  test$row[2] <- "new"
  refused(predict(fit, newdata = test), "knows the row s3 but not new")
  hidden <- unname(Y)
  hidden[upper.tri(Y)] <- NA
  fit <- completed(replace(unname(Y), !upper.tri(Y), NA))
  refused(predict(fit, newdata = hidden), "held out")
})

test_that("terms that mean something to other packages are refused", {
  coded <- transform(people, site = as.integer(site))
  refused(single(X, y, covariates = ~ age + (1 | site), data = coded), "1 \\| site")
  refused(single(X, y, covariates = ~ age + survival::cluster(site), data = coded), "groups")
  either <- single(X, y, covariates = ~ I(age > 70 | site == 1), data = coded)
  expect_length(either$covariate_coef, 1)
})

test_that("folds keep their names", {
  found <- cross_validate(single(X, y), cv = people$site)$cross_validation
  expect_equal(found$by_fold$fold, c("east", "north", "west"))
  expect_equal(found$predictions$fold, as.character(people$site))
  held <- cross_validate(single(X, y), cv = rep(c(-1, 4, 9), 30))$cross_validation
  expect_equal(held$by_fold$fold, c(4, 9))
})

test_that("either generic of intervals serves both packages", {
  skip_if_not_installed("nlme")
  fit <- sampled(Y)
  expect_equal(nlme::intervals(fit)$intervals, intervals(fit)$intervals)
  mixed <- nlme::lme(distance ~ age, nlme::Orthodont, random = ~1)
  expect_equal(intervals(mixed), nlme::intervals(mixed))
})

test_that("caret gets every class, and the scale of a two-valued response", {
  skip_if_not_installed("caret")
  flat <- as.data.frame(t(matrix(X, 15)))
  train <- function(y, ...) {
    control <- caret::trainControl("cv", index = list(a = 31:90, b = 1:60), ...)
    caret::train(flat, y, smmk_caret(c(5, 3)), trControl = control, rank = 1, n_jobs = 1)
  }
  rare <- factor(replace(as.character(y), 1:8, "rare"))
  found <- train(rare, classProbs = TRUE, savePredictions = TRUE)$pred
  expect_equal(unname(rowSums(found[levels(rare)])), rep(1, 60))
  numbers <- ifelse(y == "case", 10, 5)
  predicted <- predict(suppressWarnings(train(numbers)), flat)
  expect_equal(mean(predicted), mean(numbers), tolerance = 0.05)
})
