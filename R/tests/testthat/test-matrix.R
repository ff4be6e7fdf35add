test_that("every form of Y gives one estimate", {
  needs_python()
  expected <- fitted(completed(Y))
  seen <- which(!is.na(Y), arr.ind = TRUE)
  triplets <- data.frame(row = seen[, 1], column = seen[, 2], value = Y[seen])
  for (form in list(Y == 1, 2 * Y - 1, triplets)) expect_equal(fitted(completed(form)), expected)
  ones <- Matrix::Matrix((!is.na(Y) & Y == 1) + 0, sparse = TRUE)
  expect_error(completed(ones), "unstored")
  expect_equal(fitted(completed(ones, unstored = "zero")), fitted(completed(as.matrix(ones))))
  expect_error(completed(replace(Y, 22, 5)), "value 5 at row 2, column 2")
})

test_that("entries count from 1 and keep their names", {
  needs_python()
  votes <- load_senate()$Y[, 1:30]
  fit <- completed(votes)
  P <- fitted(fit)
  expect_equal(dimnames(P), dimnames(votes))
  expect_equal(predict(fit, c(1, 102), c(30, 1)), P[cbind(c(1, 102), c(30, 1))])
  expect_equal(predict(fit, "OBAMA (D IL)", "1-2"), P["OBAMA (D IL)", "1-2"])
  expect_equal(residuals(fit), votes - P)
  expect_gt(cor(predict(fit, newdata = votes[2, ])[1, ], P[2, ]), 0.95)
  expect_error(predict(fit, 0, 1), "no row 0")
})

test_that("numeric identifiers are labels", {
  needs_python()
  expected <- fitted(completed(Y))
  seen <- which(!is.na(Y), arr.ind = TRUE)
  fit <- completed(data.frame(row = 99998 + seen[, 1], column = seen[, 2] - 1, value = Y[seen]))
  expect_equal(unname(fitted(fit)), expected)
  expect_equal(predict(fit, 1e5, 3), expected[2, 4])
  expect_equal(unname(residuals(fit)), Y - expected)
})

labelled <- matrix(Y, 20, dimnames = list(paste0("r", 1:20), paste0("c", 1:12)))
as_sparse <- function(Y) Matrix::Matrix(replace(2 * Y - 1, is.na(Y), 0), sparse = TRUE)
as_triplets <- function(Y) {
  seen <- which(!is.na(Y), arr.ind = TRUE)
  data.frame(row = seen[, 1], column = seen[, 2], value = Y[seen], row.names = NULL)
}

test_that("a sparse matrix keeps its dimnames and its empty rows and columns", {
  needs_python()
  fit <- completed(as_sparse(labelled))
  expect_equal(fitted(fit), fitted(completed(labelled)))
  expect_equal(rownames(fit$row_loadings), rownames(labelled))
  new <- labelled[1:3, ]
  rownames(new) <- c("u", "v", "w")
  new[3, ] <- new[, 11:12] <- NA
  expected <- predict(fit, newdata = new)
  expect_equal(predict(fit, newdata = as_sparse(new)), expected)
  expect_equal(predict(fit, newdata = as_sparse(new)[, 12:1]), expected)
  expect_equal(predict(completed(Y), newdata = as_sparse(unname(new))), unname(expected))
})

test_that("new rows and columns come in every form", {
  needs_python()
  fit <- sampled(labelled)
  row <- c(c2 = 1, c7 = 0, c9 = 1)
  full <- replace(rep(NA, 12), c(2, 7, 9), row)
  expected <- predict(fit, newdata = full)
  expect_equal(colnames(expected), colnames(labelled))
  expect_equal(predict(fit, newdata = row), expected)
  listed <- data.frame(row = "new", column = names(row), value = row)
  expect_equal(predict(fit, newdata = listed)["new", ], expected[1, ])
  by_position <- data.frame(row = 0, column = c(2, 7, 9), value = row)
  expect_equal(predict(sampled(Y), newdata = by_position)["0", ], unname(expected[1, ]))
  column <- predict(fit, newcolumns = rev(labelled[, 4]))
  expect_gt(cor(column[, 1], fitted(fit)[, 4]), 0.8)
  listed <- transform(as_triplets(Y[, 4, drop = FALSE]), column = "new")
  expect_equal(c(predict(fit, newcolumns = listed)), c(column))
  refused(predict(fit, 1, 1, newdata = full), "one of these")
  refused(predict(sampled(Y), newdata = c(`2` = 1, `7` = 0)), "2 columns")
})

test_that("covariates of rows and columns are matched by name", {
  needs_python()
  set.seed(1)
  trait <- stats::setNames(seq(-2, 2, length.out = 20), rownames(labelled))
  votes <- array(runif(240) < plogis(3 * trait), dim(Y), dimnames(labelled))
  fit <- sampled(votes, row_covariates = trait)
  expect_equal(fitted(sampled(votes, row_covariates = rev(trait))), fitted(fit))
  new <- rowMeans(predict(fit, row_covariates = c(low = -2, high = 2)))
  expect_gt(new[["high"]] - new[["low"]], 0.7)
  across <- sampled(t(votes), column_covariates = rev(trait))
  expect_gt(diff(colMeans(predict(across, column_covariates = c(-2, 2)))), 0.7)
  expect_gt(cor(fit$row_coordinates[names(trait), "effect"], trait), 0.9)
  # Line k of a table without names is for the identifier k.
  listed <- sampled(as_triplets(votes), row_covariates = data.frame(trait = unname(trait)))
  expect_equal(fitted(listed), unname(fitted(fit)), tolerance = 0.1)
  refused(sampled(votes, row_covariates = trait[-4]), "'r4'")
})

test_that("a probability matrix is scored, validated and given intervals", {
  needs_python()
  grDevices::pdf(NULL)
  on.exit(grDevices::dev.off())
  fit <- sampled(Y)
  P <- fitted(fit)
  some <- as_triplets(Y)[c(1, 50, 200), ]
  expect_equal(score(fit, some), mean(dbinom(some$value, 1, P[as.matrix(some[1:2])], log = TRUE)))
  expect_equal(plot(fit, "reliability", Y, bins = 1)$predicted, mean(P[!is.na(Y)]))
  all <- intervals(fit, level = 0.9)$intervals
  expect_equal(all$prediction, P)
  expect_true(all(all$prediction_low < P & P < all$prediction_high))
  pair <- intervals(fit, rows = 20, columns = c(1, 12), level = 0.9)$intervals
  expect_equal(pair$prediction_high, all$prediction_high[20, c(1, 12)])
  table <- generics::augment(fit, conf.int = TRUE, conf.level = 0.9)
  expect_equal(as.list(table[c(".observed", ".lower")]), list(c(Y), c(all$prediction_low)),
               ignore_attr = TRUE)
  held <- cross_validate(fit, cv = 2)$cross_validation$predictions
  expect_equal(held$observed, Y[cbind(held$row, held$column)])
  by_row <- cross_validate(fit, over = "rows", known = 4, cv = rep(1:2, 10))
  held <- by_row$cross_validation$predictions
  expect_equal(nrow(held), sum(!is.na(Y)) - 4 * 20)
  expect_equal(held$fold, 2 - held$row %% 2)
  expect_output(print(summary(by_row)), "cross-validation")
  expect_true(all(is.na(generics::glance(fit)[c("lam", "loss")])))
})

test_that("the folds of a ladder carry over", {
  needs_python()
  folds <- array(c("a", "b", "c"), dim(Y), dimnames(labelled))
  held <- cross_validate(completed(labelled, foldid = folds[20:1, ]))$cross_validation$predictions
  expect_equal(sum(table(held$fold, folds[cbind(held$row, held$column)]) > 0), 3)
})

test_that("a rollcall is its yeas and nays", {
  needs_python()
  skip_if_not_installed("pscl")
  utils::data("s109", package = "pscl", envir = environment())
  s109$votes <- s109$votes[, 1:30]
  expect_equal(fitted(completed(s109)), fitted(completed(load_senate()$Y[, 1:30])))
})

test_that("graphs and edge lists are their adjacency matrices", {
  needs_python()
  skip_if_not_installed("igraph")
  graph <- igraph::add_vertices(igraph::make_graph("Zachary"), 1)
  igraph::V(graph)$name <- sprintf("n%02d", 1:35)
  adjacency <- igraph::as_adjacency_matrix(graph, sparse = FALSE)
  expected <- fitted(completed(adjacency))
  fit <- completed(graph)
  expect_equal(fitted(fit), expected)
  edges <- igraph::as_data_frame(graph)
  edges[] <- lapply(edges, factor, rownames(adjacency))
  expect_equal(fitted(completed(edges, symmetric = TRUE)), expected)
  refused(completed(edges), "needs symmetric")
  refused(completed(cbind(edges, linked = 0), symmetric = TRUE), "row, column and value")
  one_way <- replace(adjacency, lower.tri(adjacency), 0)
  diag(one_way) <- NA
  directed <- function(Y) fitted(completed(Y, symmetric = FALSE))
  expect_equal(directed(edges), directed(one_way))
  new <- predict(fit, newdata = data.frame(from = "new", to = c("n01", "n03")))
  expect_equal(new["new", ], predict(fit, newdata = 1:35 %in% c(1, 3))[1, ])
  seen <- replace(labelled, is.na(labelled), 0)
  sides <- igraph::make_bipartite_graph(1:32 > 20, t(which(seen == 1, TRUE)) + c(0, 20))
  igraph::V(sides)$name <- unlist(dimnames(seen))
  expect_equal(fitted(completed(sides)), fitted(completed(seen)))
})
