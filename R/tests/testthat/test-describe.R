test_that("print, summary, tidy and glance describe the fit", {
  needs_python()
  fit <- ladder(unname(X), y)
  expect_output(print(fit), "Positive class: +case")
  expect_output(print(summary(fit)), "2 : 3")
  expect_equal(summary(fit)$tables[["Leading rows"]][1, 1], "2")
  expect_equal(generics::tidy(fit)$estimate, as.vector(coef(fit)[, , 3]))
  expect_equal(generics::glance(fit)[c("nobs", "H")], data.frame(nobs = 90, H = 6))
  expect_equal(sum(generics::tidy(completed(Y))$importance), 2)
})

test_that("an average says that it is one, and of what", {
  needs_python()
  serology <- load_covid_serology()
  fit <- smmk(serology$X, serology$y, random_state = 0)
  used <- subset(fit$cv_results, share > 0)
  used <- used[order(-used$share), ]
  expect_gt(nrow(used), 1)
  expect_equal(fit$parts[c("share", "rank", "lam")], used[c("share", "rank", "lam")],
               ignore_attr = TRUE)
  expect_equal(unname(fit$rank), used$rank)
  expect_equal(names(fit$lam)[1], sprintf("part 1 (%.0f%%)", 100 * used$share[1]))
  expect_output(print(fit), "parts of the average")
  line <- generics::glance(fit)
  expect_equal(c(line$parts, line$rank, line$lam), c(nrow(used), NA, NA))
  expect_match(line$model, paste0("^average of \\d+% rank ", used$rank[1]))
  line <- generics::glance(shared(X, grades))
  expect_equal(c(line$parts, line$rank, line$lam), c(1, 1, 0.02))
})

test_that("shared directions have one B, which gives the margins", {
  needs_python()
  fit <- shared(X, y, covariates = people["age"])
  expect_equal(dimnames(coef(fit)), dimnames(X)[1:2])
  scores <- crossprod(matrix(X, 15), c(coef(fit))) + people$age * fit$covariate_coef[["age"]]
  margins <- predict(fit, X, "margin", people)
  expect_equal(unname(margins), outer(c(scores), fit$intercept, "+"))
  expect_equal(colnames(margins), as.character(1:9 / 10))
  expect_equal(dimnames(coef(shared(X, grades)))[[3]], levels(grades))
  expect_equal(dim(coef(smmk(X, y, 1, 0.02, 4, "logistic", "turning"))), c(5, 3, 3))
})

test_that("tidy and confint have the terms, the covariates and the intervals", {
  needs_python()
  fit <- intervals(shared(X, y, covariates = people), n_draws = 200)
  table <- generics::tidy(fit, conf.int = TRUE)
  expect_equal(table$term[1:5], c("age", "site[north]", "site[west]", "a : x", "b : x"))
  expect_equal(table$row[3:4], c(NA, "a"))
  expect_equal(table$estimate, unname(c(fit$covariate_coef, coef(fit))))
  expect_equal(table$conf.low, unname(c(fit$intervals$covariate_low, fit$intervals$coef_low)))
  expect_null(generics::tidy(fit)$conf.low)
  expect_equal(generics::tidy(fit, exponentiate = TRUE)$estimate, exp(table$estimate))
  wide <- confint(fit, "b : z")
  ends <- c(fit$intervals$coef_low["b", "z"], fit$intervals$coef_high["b", "z"])
  expect_equal(wide, matrix(ends, 1, dimnames = list("b : z", c("2.5 %", "97.5 %"))))
  expect_gt(wide[1], 0)
  direct <- smmk(X, y, 1, 0.02, 10, "logistic", "shared", covariates = people, random_state = 0)
  expect_lt(diff(c(confint(direct, "b : z", level = 0.5))), diff(ends) / 2)
  refused(confint(fit, "weight"), "no term weight")
})

test_that("three classes are tidied together, or one at a time", {
  needs_python()
  fit <- shared(X, grades)
  expect_equal(generics::tidy(fit)$estimate, as.vector(coef(fit)))
  expect_equal(generics::tidy(fit, "high")$estimate, as.vector(coef(fit)[, , "high"]))
  expect_equal(generics::augment(fit)$.fitted.mid, fitted(fit)[, "mid"])
  expect_equal(importance_table(fit)$importance, as.vector(t(fit$row_importances)))
  expect_equal(dimnames(fit$row_importances), list(levels(grades), letters[1:5]))
  refused(generics::tidy(fit, "top"), "label must be")
})

test_that("a kernel model finds its importances when they are read", {
  needs_python()
  fit <- single(X, y, kernel = matrix_kernel("rbf", NULL), covariates = people["age"])
  expect_null(unclass(fit)$row_importances)
  expect_equal(fit$row_importances, stats::setNames(importance_table(fit)$importance, letters[1:5]))
  expect_identical(fit[["row_importances"]], fit$row_importances)
  table <- generics::tidy(fit)
  expect_equal(table$estimate[table$term == "age"], fit$covariate_coef[["age"]])
  expect_equal(table$importance[table$side == "rows"], unname(fit$row_importances))
  expect_equal(fit$kernel_shares, data.frame(kernel = "rbf rows", share = 1))
})

test_that("augment puts predictions beside the data", {
  needs_python()
  fit <- shared(named, y, covariates = people["age"])
  table <- generics::augment(fit, data.frame(people, row.names = ids)[90:1, ])
  expect_equal(table$age, people$age)
  expect_equal(table$.resid, unname((y == "case") - fitted(fit)))
  expect_equal(table$.class, unname(predict(fit, type = "class")))
  new <- generics::augment(fit, people[1:4, ], X[, , 1:4], conf.int = TRUE, X = named)
  expect_equal(new$.fitted, unname(fitted(fit)[1:4]))
  expect_true(with(new, all(.lower < .fitted & .fitted < .upper)))
})

test_that("no argument is ignored, and glmnet's get a hint", {
  needs_python()
  fit <- ladder(X, y)
  refused(coef(fit, s = 0.1), "update\\(fit, lam")
  refused(residuals(fit, type = "deviance"), "type must be")
  refused(predict(fit, covariates = people), "goes with newdata")
  refused(predict(fit, X, covariates = people), "without covariates")
  refused(predict(fit, newx = X), "newdata")
  refused(smmk(X, y, lambda = 0.1, nfolds = 3), "is lam. The number of folds is cv")
  refused(smmk(x = X, y, family = "binomial"), "The matrices are X. The type of y")
  refused(smmk(X, y, data = people), "for a formula")
  refused(probability_matrix(Y, alpha = 1), "penalty")
  refused(generics::tidy(fit, label = "case"), "three or more")
  methods <- list(
    print, summary, coef, fitted, residuals, predict, confint, cross_validate, intervals,
    generics::tidy, generics::glance, generics::augment
  )
  for (model in list(fit, completed(Y))) {
    for (method in methods) refused(method(model, colour = 1), "colour|see intervals")
  }
})
