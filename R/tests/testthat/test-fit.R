test_that("the full-rank logistic classifier is glm when barely penalised", {
  needs_python()
  age <- seq(20, 80, length.out = 90)
  small <- X[c(2, 4), 2:3, ]
  fit <- matrix_classifier(small, y, 2, 1e-12, "logistic", covariates = age, tol = 1e-12)
  expected <- unname(coef(glm(droplevels(y) ~ t(matrix(small, 4)) + age, binomial)))
  found <- c(fit$intercept, coef(fit), fit$covariate_coef[["z"]])
  expect_equal(found, expected, tolerance = 1e-6)
})

test_that("the second used level is the event, and coefficients give the predictions", {
  needs_python()
  fit <- ladder(X, y)
  margins <- t(matrix(X, 15)) %*% matrix(coef(fit), 15) + rep(fit$intercept, each = 90)
  expect_equal(predict(fit, X), (0.5 + rowSums(margins > 0)) / 6)
  expect_gt(cor(fitted(fit), signal), 0.8)
  expect_equal(predict(fit, X, "link"), qlogis(fitted(fit)))
  expect_equal(predict(fit, X, "class"), factor(fitted(fit) > 0.5, labels = c("control", "case")))
  expect_equal(residuals(fit), (y == "case") - fitted(fit))
  expect_equal(dimnames(coef(fit))[1:2], dimnames(X)[1:2])
  expect_equal(names(which.max(fit$row_importances)), "b")
})

test_that("every form of X and y gives one fit", {
  needs_python()
  expected <- fitted(ladder(X, y))
  matrices <- lapply(1:90, function(k) X[if (k > 1) 5:1 else 1:5, , k])
  expect_equal(fitted(ladder(matrices, y == "case")), expected)
  expect_equal(fitted(ladder(unname(X), as.integer(y == "case"))), expected)
  expect_equal(predict(ladder(X, y), X[5:1, , 7]), expected[7])
  counts <- round(X * 10)
  expect_equal(fitted(ladder(array(as.integer(counts), dim(X)), y)), fitted(ladder(counts, y)))
})

test_that("set.seed reproduces a tuned fit, and foldid sets the folds", {
  needs_python()
  tuned <- function(seed, ...) {
    set.seed(seed)
    smmk(X, y, rank = 1:2, lam = c(0.01, 0.1), loss = "logistic", directions = "shared", ...)
  }
  expect_identical(fitted(tuned(1)), fitted(tuned(1)))
  expect_false(identical(fitted(tuned(1)), fitted(tuned(2))))
  expect_equal(fitted(tuned(1, foldid = rep(1:3, 30))), fitted(tuned(2, foldid = rep(1:3, 30))))
  expect_setequal(tuned(1, groups = rep(1:30, 3))$cv_results$rank, 1:2)
})

test_that("weights, class weights, support and kernels arrive", {
  needs_python()
  by_class <- matrix_classifier(X, y, 1, 0.03, "logistic", class_weight = c(case = 3), tol = 1e-10)
  weights <- ifelse(y == "case", 3, 1)
  by_sample <- update(by_class, lam = 0.03 / mean(weights), class_weight = NULL, weights = weights)
  expect_equal(coef(by_class), coef(by_sample), tolerance = 1e-4)
  sparse <- matrix_classifier(X, y, 1, 0.01, "hinge", support = c(2, 1))
  expect_equal(colSums(coef(sparse) != 0), c(x = 0, y = 0, z = 2))
  kernel <- matrix_kernel("linear", NULL)
  expect_equal(kernel_gram(kernel, X), crossprod(matrix(X, 15)))
  curved <- ladder(X, y, kernel = list("rbf", kernel), cv = 3)
  expect_setequal(curved$cv_results$kernel, c("rbf rows + rbf columns", "linear rows"))
  expect_error(coef(curved), "loadings")
})

test_that("numbers give a regression, and three levels a probability for each", {
  needs_python()
  expect_gt(cor(predict(ladder(X, signal), X), signal), 0.9)
  classes <- cut(signal, c(-Inf, -1, 1, Inf), c("low", "mid", "high"))
  fit <- ladder(X, classes)
  expect_equal(colnames(fitted(fit)), c("low", "mid", "high"))
  expect_equal(rowSums(predict(fit, X)), rep(1, 90))
  expect_gt(mean(predict(fit, X, "class") == classes), 0.7)
  expect_equal(dim(coef(fit)), c(5, 3, 5, 3))
})

test_that("errors and warnings are R conditions in R's terms", {
  needs_python()
  for (missing in list(NA, NA_integer_, NA_real_)) {
    spoiled <- array(as.vector(X > 0, typeof(missing)), dim(X))
    spoiled[2, 3, 7] <- missing
    fit <- expect_silent(ladder(spoiled, y))
    expect_output(print(fit), "Missing")
  }
  spoiled[2, 3, 7] <- Inf
  expect_error(ladder(spoiled, y), "infinity.*sample 7 at row 2, column 3", class = "smmk_error")
  expect_error(ladder(X, replace(y, 4, NA)), "position 4")
  expect_error(ladder(X, replace(y == "case", 4, NA)), "position 4")
  expect_error(ladder(X, y, covariates = data.frame(a = c(Inf, 1:89))), "make it NA[.]")
  expect_error(ladder(aperm(X, c(3, 1, 2)), y), "aperm")
  expect_error(ladder(X, y, colour = 1), "no option 'colour'")
  expect_error(predict(ladder(X, y), aperm(X, c(2, 1, 3))), "transposed")
  expect_error(predict(ladder(X, y), newx = X), "newx")
  expect_warning(ladder(X, y, max_iter = 1), "did not converge", class = "smmk_warning")
})

test_that("a fit survives saveRDS into a new session, and the shared file format", {
  needs_python()
  fit <- ladder(X, y)
  path <- tempfile()
  saveRDS(list(fit = fit, X = X), path)
  code <- "library(smmk); p <- commandArgs(TRUE); s <- readRDS(p); saveRDS(predict(s$fit, s$X), p)"
  system2(file.path(R.home("bin"), "Rscript"), shQuote(c("-e", code, path)))
  expect_identical(readRDS(path), predict(fit, X))
  save_model(fit, path)
  expect_identical(predict(load_model(path), X, "class"), predict(fit, X, "class"))
})

test_that("named samples are matched by name", {
  needs_python()
  set.seed(1)
  ids <- paste0("s", 1:60)
  named <- array(rnorm(12 * 60), c(4, 3, 60), list(NULL, NULL, ids))
  labels <- stats::setNames(named[1, 1, ] > 0, ids)
  ages <- data.frame(age = rnorm(60), row.names = ids)
  backwards <- ages[60:1, , drop = FALSE]
  fit <- function(X, y, z) matrix_classifier(X, y, 1, 0.05, "logistic", covariates = z)
  expect_equal(coef(fit(named, rev(labels), backwards)), coef(fit(named, labels, ages)))
  expect_error(fit(unname(named), labels, backwards), "another order")
})

test_that("an ordered factor's order is used", {
  needs_python()
  set.seed(1)
  graded <- array(rnorm(12 * 200), c(4, 3, 200))
  grades <- cut(graded[1, 1, ], c(-9, -1, 0, 1, 9), c("d", "a", "c", "b"), ordered_result = TRUE)
  fit <- smmk(graded, grades)
  expect_true("ordinal" %in% fit$cv_results$kind)
  expect_gt(mean(predict(fit, graded, "class") == grades), 0.8)
})

test_that("each class has a probability, each level a sign, and a fit a score", {
  needs_python()
  fit <- ladder(X, y)
  expect_equal(predict(fit, X, "prob"), cbind(control = 1 - fitted(fit), case = fitted(fit)))
  expect_equal(score(fit, X, y), mean(predict(fit, X, "class") == as.character(y)))
  regression <- smmk(X, signal, 1, 0.001, loss = "hinge", directions = "separate", levels = -1:1)
  signs <- predict(regression, X, "sign")
  expect_equal(colnames(signs), c("-1", "0", "1"))
  expect_gt(mean(signs == sign(outer(signal, -1:1, "-"))), 0.9)
  explained <- 1 - sum(residuals(regression)^2) / sum((signal - mean(signal))^2)
  expect_equal(score(regression, X, signal), explained)
  refused(predict(regression, X, "prob"), "no classes")
  refused(predict(fit, X, "sign"), "continuous")
})

test_that("the kernels for signals find what no linear rule can", {
  needs_python()
  set.seed(1)
  loud <- rep(c(TRUE, FALSE), 40)
  series <- array(rnorm(3 * 40 * 80), c(3, 40, 80))
  series[2, , loud] <- series[2, , loud] + series[1, , loud]
  for (kernel in list("covariance", matrix_kernel(windows = "linear", width = 3, dilations = 1))) {
    fit <- single(series[, , 1:50], loud[1:50], kernel = kernel)
    expect_gt(score(fit, series[, , 51:80], loud[51:80]), 0.8)
  }
  expect_equal(kernel_value(matrix_kernel("linear", NULL), X[, , 1], X[, , 2]),
               unname(tcrossprod(X[, , 1], X[, , 2])))
})

test_that("workers give the fits of the main session", {
  needs_python()
  cluster <- parallel::makeCluster(1)
  on.exit(parallel::stopCluster(cluster))
  fit_one <- function(X, y) smmk::smmk(X, y, rank = 1, n_jobs = 1, random_state = 0)
  environment(fit_one) <- globalenv()
  remote <- parallel::clusterCall(cluster, fit_one, X, y)[[1]]
  expect_equal(predict(remote, X), fitted(fit_one(X, y)))
})
