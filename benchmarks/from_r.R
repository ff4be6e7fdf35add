# The cost of the bridge, and smmk beside cv.glmnet. Run with RETICULATE_PYTHON set.
library(smmk)

timed <- function(expression, repeats = 1) {
  call <- substitute(expression)
  frame <- parent.frame()
  min(replicate(repeats, system.time(eval(call, frame))[["elapsed"]]))
}

simulate <- function(n, d) {
  B <- matrix(rnorm(2 * d), d) %*% matrix(rnorm(2 * d), 2)
  X <- array(rnorm(d * d * n), c(d, d, n))
  list(X = X, y = rlogis(n) < 3 * drop(crossprod(matrix(X, d * d), c(B))) / norm(B, "F"))
}

# The same fit on the same numbers, in a Python of its own.
python_seconds <- function(data, options, repeats) {
  path <- tempfile()
  writeBin(c(data$y, aperm(data$X, c(2, 1, 3))), path)
  code <- sprintf(
    "import numpy, smmk, sys, timeit
a = numpy.fromfile(sys.argv[1]); y, X = a[:%1$d], a[%1$d:].reshape(%1$d, %2$d, -1)
model = smmk.LevelSetClassifier(random_state=0, %3$s)
print(min(timeit.repeat(lambda: model.fit(X, y), number=1, repeat=%4$d)))",
    length(data$y), nrow(data$X), options, repeats
  )
  as.numeric(system2(Sys.getenv("RETICULATE_PYTHON"), shQuote(c("-c", code, path)), stdout = TRUE))
}

bridge <- function(n, d, options, repeats) {
  data <- simulate(n, d)
  call <- str2lang(sprintf("smmk(data$X, data$y, random_state = 0, %s)", options))
  r <- timed(fit <- eval(call), repeats)
  python <- python_seconds(data, options, repeats)
  one <- data$X[, , 1]
  data.frame(
    n, d, MB = round(8 * n * d * d / 1e6), fit = if (nchar(options) > 20) "fixed" else "default",
    r, python, allowed = 1.1 * python + 0.05, predict_ms = 10 * timed(for (k in 1:100) predict(fit, one))
  )
}

against_glmnet <- function(name, data, folds) {
  flat <- t(matrix(data$X, ncol = length(data$y)))
  y <- as.integer(factor(data$y)) - 1
  rows <- sapply(folds, function(test) {
    log_loss <- function(p) -mean(dbinom(y[test], 1, p, log = TRUE))
    ours <- timed(fit <- smmk(data$X[, , -test], y[-test]))
    theirs <- sapply(c(ridge = 0, lasso = 1), function(alpha) {
      seconds <- timed(net <- glmnet::cv.glmnet(flat[-test, ], y[-test], family = "binomial", alpha = alpha))
      c(seconds, log_loss(predict(net, flat[test, ], s = "lambda.min", type = "response")))
    })
    c(ours, log_loss(predict(fit, data$X[, , test])), theirs)
  })
  means <- as.list(rowMeans(rows))
  names(means) <- paste0(rep(c("smmk", "ridge", "lasso"), each = 2), c("_s", "_loss"))
  data.frame(data = name, means)
}

set.seed(100)
fixed <- "rank = 2, lam = 0.05, H = 20, loss = 'hinge', directions = 'separate'"
print(digits = 3, rbind(
  bridge(200, 20, fixed, 5), bridge(212, 68, fixed, 5), bridge(25000, 32, fixed, 3),
  bridge(400, 20, "n_jobs = -1", 3), bridge(25000, 32, "n_jobs = -1", 1)
))
print(digits = 3, rbind(
  against_glmnet("serology", load_covid_serology(), split(sample(270), 1:5)),
  against_glmnet("400 x 20 x 20", simulate(2400, 20), list(401:2400)),
  against_glmnet("2000 x 20 x 20", simulate(4000, 20), list(2001:4000)),
  against_glmnet("1000 x 68 x 68", simulate(2000, 68), list(1001:2000))
))
