test_that("a formula is evaluated for new data as glm evaluates it", {
  needs_python()
  small <- X[c(2, 4), 3, , drop = FALSE]
  table <- data.frame(people, y = y == "case", b = X[2, 3, ], d = X[4, 3, ], dose = sin(1:90))
  contrasts(table$site) <- contr.sum(3)
  formula <- ~ scale(dose) * site + splines::ns(age, df = 2)
  reference <- glm(update(formula, y ~ . + b + d), binomial, table)
  fit <- matrix_classifier(small, y, 1, 1e-12, "logistic", covariates = formula, data = table,
                           tol = 1e-12)
  expect_equal(fit$covariate_coef, coef(reference)[fit$covariate_names], tolerance = 1e-5)
  new <- transform(table[c(2, 5, 8), ], site = as.character(site))
  found <- predict(fit, small[, , c(2, 5, 8), drop = FALSE], "link", data = new)
  expect_equal(found, unname(predict(reference, new)), tolerance = 1e-5)
})

test_that("a formula survives saveRDS without the caller's data", {
  needs_python()
  fit_locally <- function() {
    ballast <- runif(1e6)
    cutoff <- 50
    ns <- splines::ns
    formula <- ~ I(age > cutoff) + ns(age, 2)
    do.call(matrix_classifier, list(X, y, 1, 0.02, "logistic", covariates = formula, data = people))
  }
  fit <- fit_locally()
  bytes <- serialize(fit, NULL)
  expect_lt(length(bytes), 3e5)
  found <- predict(unserialize(bytes), X[, , 1:2], "link", data = people[1:2, ])
  expect_equal(found, fitted(fit)[1:2])
})

test_that("what a formula cannot use is refused", {
  needs_python()
  age <- people$age
  fit <- single(X, y, covariates = ~ age + site, data = people["site"])
  refused(predict(fit, X, data = people["site"]), "'age' not found")
  refused(predict(fit, X), "as data")
  refused(predict(fit, X, data = transform(people, site = "south")), "new level")
  refused(predict(fit, X, data = transform(people, age = age > 50)), "type")
  refused(predict(fit, X, data = people, new_levels = "average"), "pass a data frame")
  holed <- transform(people, site = replace(site, 7, NA))
  flagged <- single(X, y, covariates = ~site, data = holed)
  expect_length(grep("[missing]", unlist(flagged$covariate_names), fixed = TRUE), 1)
  expect_equal(predict(flagged, X, "link", data = holed), fitted(flagged))
  for (formula in list(y ~ age, ~ age - 1, ~ offset(age) + site, ~1)) {
    refused(single(X, y, covariates = formula, data = people), "one-sided|intercept|offset|no cov")
  }
})

test_that("a new level can be given the average effect", {
  needs_python()
  fit <- single(X, y, covariates = people["site"])
  link <- function(site, ...) predict(fit, X[, , 1], "link", data.frame(site, other = NA), ...)
  expect_equal(link("south", new_levels = "average"), mean(sapply(levels(people$site), link)))
  refused(link("south"), "new since the fit")
})
