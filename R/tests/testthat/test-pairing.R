test_that("row numbers that sorting leaves behind never reorder the data", {
  needs_python()
  numbered <- array(X, dim(X), list(NULL, NULL, 1:90))
  y <- setNames(y, 1:90)
  sorted <- people[order(people$age), ]
  refused(single(numbered, y, covariates = ~age, data = sorted), "numbers that would reorder")
  refused(sampled(`rownames<-`(Y, 1:20), row_covariates = people[20:1, ]), "would reorder")
  rownames(sorted) <- as.character(rownames(sorted))
  expect_equal(
    coef(single(numbered, y, covariates = ~age, data = sorted)),
    coef(single(numbered, y, covariates = ~age, data = people))
  )
})

test_that("nothing goes by position once the order is in doubt", {
  needs_python()
  backwards <- rev(setNames(y, ids))
  age <- people$age
  refused(single(named, backwards, covariates = people), "unclear how covariates")
  refused(single(named, backwards, covariates = ~age), "unclear how age")
  refused(single(named, setNames(y, toupper(ids))), "remove its names")
  refused(generics::augment(single(named, backwards), data = people), "unclear how data")
  long <- cbind(expand.grid(row = 1:5, column = 1:3, sample = 90:1), value = c(X))
  refused(single(log(abs(long_to_array(long))), y), "not sorted")
})

test_that("times and scaled columns keep their meaning", {
  needs_python()
  days <- data.frame(on = as.Date("2020-01-01") + 1:90)
  days$stay <- as.difftime(people$age, units = "days")
  fit <- single(X, y, covariates = days)
  other <- transform(days, on = as.POSIXct(on))
  units(other$stay) <- "weeks"
  expect_equal(predict(fit, X, "link", other), fitted(fit))
  scaled <- people
  scaled$age <- scale(people$age)
  expect_equal(
    fitted(single(X, y, covariates = scaled)), fitted(single(X, y, covariates = people)),
    tolerance = 1e-4
  )
})

test_that("a formula takes its variables from the data, and a dot in update() from the fit", {
  needs_python()
  more <- transform(people, outcome = signal)
  fit <- matrix_classifier(X, y, 1, 0.02, "logistic", covariates = ~age, data = more)
  wider <- update(fit, covariates = ~ . + site)
  expect_named(wider$covariate_coef, c("age", "sitenorth", "sitewest"))
  kept <- list(age = people$age)
  fit <- single(X, y, covariates = ~ kept$age + site, data = people)
  refused(predict(fit, X, data = people), "kept")
})

test_that("one line of a flat table is matched by its names", {
  needs_python()
  flat <- as.data.frame(t(matrix(X, 15)))
  fit <- single(flat, y, dim = c(1, 15))
  expect_equal(unname(predict(fit, flat[1, 15:1], "link")), unname(fitted(fit)[1]))
})

test_that("confint() lists the terms as tidy() and coef() do", {
  needs_python()
  fit <- intervals(shared(X, y), X, n_draws = 200)
  terms <- generics::tidy(fit)$term
  expect_equal(rownames(confint(fit)), terms)
  expect_equal(rownames(confint(fit, factor(terms[4]))), terms[4])
  refused(generics::tidy(fit, conf.level = 0.9), "needs conf.int")
})

test_that("edges keep their direction, or lose it on request", {
  needs_python()
  skip_if_not_installed("igraph")
  edges <- data.frame(from = letters[c(1:9, 1:5)], to = letters[c(2:10, 4:8)])
  directed <- function(Y) fitted(sampled(Y, symmetric = FALSE))
  expect_equal(directed(edges[2:1]), directed(edges))
  graph <- igraph::graph_from_data_frame(edges)
  expect_equal(fitted(sampled(graph, symmetric = TRUE)), fitted(sampled(edges, symmetric = TRUE)))
})

test_that("caret's bootstrap takes named samples, and no argument that it cannot resample", {
  needs_python()
  model <- smmk_caret(c(5, 3))
  copies <- data.frame(t(matrix(X, 15)), row.names = ids)[c(1, 1:89), ]
  fit_with <- function(...) {
    model$fit(copies, setNames(y, ids)[c(1, 1:89)], NULL, NULL, lam = 0.02, loss = "logistic", ...)
  }
  expect_equal(fit_with(rank = 1)$nobs, 90)
  refused(fit_with(groups = 1:90), "does not resample groups")
})
