# Each feature from R and from Python, on the same numbers; then smmk beside cv.glmnet.
# Run with RETICULATE_PYTHON set. The argument "bridge" or "glmnet" runs that part alone.
library(smmk)

markdown <- function(table) {
  lines <- c(list(names(table), rep("---", ncol(table))), asplit(as.matrix(table), 1))
  cat(sprintf("| %s |", vapply(lines, paste, "", collapse = " | ")), "", sep = "\n")
}

seconds <- function(values) {
  ifelse(values < 0.001, "< 0.001 s", paste(as.character(signif(values, 2)), "s"))
}

r_setup <- function() {
  small <- make_low_rank(400, c(20, 20), random_state = 0)
  X <- small$X
  y <- small$y
  large <- make_low_rank(25000, c(32, 32), random_state = 0)
  signals <- load_japanese_vowels("train")
  Y <- load_senate()$Y
  people <- data.frame(age = sin(0:399), site = letters[0:399 %% 3 + 1])
  flat <- t(matrix(X, 400))
  holed <- replace(X, slice.index(X, 1) == 1 & slice.index(X, 3) %% 2 == 1, NA)
  long <- expand.grid(row = 1:20, column = 1:20, sample = 1:400)
  long$value <- c(X)
  ones <- Matrix::Matrix(replace(2 * Y - 1, is.na(Y), 0), sparse = TRUE)
  fit <- smmk(X, y, random_state = 0)
  votes <- probability_matrix(Y, random_state = 0)
  path <- tempfile()
  environment()
}

python_setup <- "
import sys, tempfile, timeit
import numpy as np, pandas as pd, smmk
from scipy import sparse
from smmk import LevelSetClassifier, MatrixClassifier, ProbabilityMatrix, datasets
small = datasets.make_low_rank(400, (20, 20), random_state=0)
X, y = small.X, small.y
large = datasets.make_low_rank(25000, (32, 32), random_state=0)
signals = datasets.load_japanese_vowels(subset='train')
Y = datasets.load_senate().Y
people = pd.DataFrame({'age': np.sin(np.arange(400)), 'site': np.resize(list('abc'), 400)})
flat, holed = X.reshape(400, -1), X.copy()
holed[::2, 0] = np.nan
long = pd.Series(X.ravel(), pd.MultiIndex.from_product(map(range, X.shape)))
ones = sparse.coo_array(np.nan_to_num(2 * Y.to_numpy() - 1))
def ladder(**options):
    return LevelSetClassifier(random_state=0, **options)
fixed = dict(rank=2, lam=0.05, H=20, loss='hinge', directions='separate')
rbf = MatrixClassifier(rank=2, lam=0.01, loss='logistic', kernel='rbf', random_state=0)
fit, votes = ladder().fit(X, y), ProbabilityMatrix(random_state=0).fit(Y)
path = tempfile.NamedTemporaryFile().name
for line in sys.stdin:
    print(timeit.timeit(line, number=1, globals=globals()), flush=True)
"

features <- matrix(ncol = 3, byrow = TRUE, c(
  "default fit, 400 × 20 × 20", "smmk(X, y, random_state = 0)", "ladder().fit(X, y)",
  "fixed ladder", "smmk(X, y, 2, 0.05, 20, 'hinge', 'separate')", "ladder(**fixed).fit(X, y)",
  "one classifier", "matrix_classifier(X, y, random_state = 0)",
  "MatrixClassifier(random_state=0).fit(X, y)",
  "continuous response", "smmk(X, small$score, random_state = 0)",
  "smmk.LevelSetRegressor(random_state=0).fit(X, small.score)",
  "covariates by formula", "smmk(X, y, covariates = ~ age + site, data = people, random_state = 0)",
  "ladder().fit(X, y, covariates=people)",
  "flat table", "smmk(flat, y, dim = c(20, 20), random_state = 0)",
  "ladder(shape=(20, 20)).fit(flat, y)",
  "long table", "smmk(long, y, random_state = 0)", "ladder().fit(long, y)",
  "missing entries", "smmk(holed, y, random_state = 0)", "ladder().fit(holed, y)",
  "RBF kernel", "matrix_classifier(X, y, 2, 0.01, 'logistic', 'rbf', random_state = 0)",
  "rbf.fit(X, y)",
  "the same, with fitted values in Python too",
  "matrix_classifier(X, y, 2, 0.01, 'logistic', 'rbf', random_state = 0)",
  "rbf.fit(X, y).decision_function(X)",
  "signals, nine classes", "smmk(signals$X, signals$y, kernel = 'auto', random_state = 0)",
  "ladder(kernel='auto').fit(signals.X, signals.y)",
  "default fit, 205 MB", "smmk(large$X, large$y, random_state = 0)", "ladder().fit(large.X, large.y)",
  "fixed ladder, 205 MB", "smmk(large$X, large$y, 2, 0.05, 20, 'hinge', 'separate')",
  "ladder(**fixed).fit(large.X, large.y)",
  "predict, one matrix", "predict(fit, X[, , 1])", "fit.predict_proba(X[:1])",
  "predict, 400", "predict(fit, X)", "fit.predict_proba(X)",
  "summary", "summary(fit)", "fit.summary().as_text()",
  "table of coefficients", "coef_table(fit)", "fit.coef_table()",
  "save and load", "load_model(save_model(fit, path))", "fit.save(path); smmk.load(path)",
  "cross-validation", "cross_validate(fit, random_state = 0)", "fit.cross_validate(X, y)",
  "permutation test", "permutation_test(fit, random_state = 0)", "fit.permutation_test(X, y)",
  "intervals", "intervals(fit, random_state = 0)", "fit.intervals(X, y)",
  "bootstrap, 50", "bootstrap_fit(fit, n_resamples = 50, random_state = 0)",
  "fit.bootstrap(X, y, n_resamples=50)",
  "probability matrix, 102 × 645", "probability_matrix(Y, random_state = 0)",
  "ProbabilityMatrix(random_state=0).fit(Y)",
  "the same, sparse", "probability_matrix(ones, random_state = 0)",
  "ProbabilityMatrix(random_state=0).fit(ones)",
  "its probabilities", "fitted(votes)", "votes.probability_",
  "a new row", "predict(votes, newdata = Y[2, ])", "votes.predict_rows(Y.iloc[1])",
  "its intervals", "intervals(votes)", "votes.intervals()",
  "its cross-validation, two folds", "cross_validate(votes, cv = 2, random_state = 0)",
  "votes.cross_validate(Y, cv=2)"
))

# The two take turns, so that a busy spell slows both. Each has its best of at least two runs.
best_times <- function(in_r, in_python) {
  times <- NULL
  while (NROW(times) < 2 || (sum(times) < 2 && nrow(times) < 10)) {
    times <- rbind(times, c(in_r(), in_python()))
  }
  apply(times, 2, min)
}

against_python <- function() {
  replies <- tempfile()
  system2("mkfifo", replies)
  command <- paste(shQuote(c(Sys.getenv("RETICULATE_PYTHON"), "-c", python_setup)), collapse = " ")
  to_python <- pipe(paste(command, ">", replies), "w")
  from_python <- fifo(replies, "r", blocking = TRUE)
  on.exit(lapply(list(to_python, from_python), close))
  data <- r_setup()
  times <- apply(features, 1, function(feature) {
    best_times(function() {
      start <- Sys.time()
      eval(str2lang(feature[2]), data)
      as.numeric(Sys.time() - start, "secs")
    }, function() {
      writeLines(feature[3], to_python)
      flush(to_python)
      as.numeric(readLines(from_python, 1))
    })
  })
  r <- times[1, ]
  python <- times[2, ]
  markdown(data.frame(
    Feature = features[, 1], `From R` = seconds(r), `From Python` = seconds(python),
    `Within 0.1 s + 25%` = ifelse(r <= 0.1 + 1.25 * python, "yes", "no"), check.names = FALSE
  ))
}

against_glmnet <- function(name, data, folds) {
  flat <- t(matrix(data$X, ncol = length(data$y)))
  y <- as.integer(factor(data$y)) - 1
  means <- rowMeans(sapply(folds, function(test) {
    log_loss <- function(p) -mean(dbinom(y[test], 1, p, log = TRUE))
    ours <- system.time(fit <- smmk(data$X[, , -test], y[-test]))[["elapsed"]]
    theirs <- sapply(c(ridge = 0, lasso = 1), function(alpha) {
      time <- system.time(
        net <- glmnet::cv.glmnet(flat[-test, ], y[-test], family = "binomial", alpha = alpha)
      )
      c(log_loss(predict(net, flat[test, ], s = "lambda.min", type = "response")), time[["elapsed"]])
    })
    c(log_loss(predict(fit, data$X[, , test])), ours, theirs)
  }))
  cells <- sprintf("%.3f, %s", means[c(1, 3, 5)], seconds(means[c(2, 4, 6)]))
  data.frame(
    Data = name, `smmk: log loss, time` = cells[1], Ridge = cells[2], Lasso = cells[3],
    check.names = FALSE
  )
}

parts <- if (length(commandArgs(TRUE))) commandArgs(TRUE) else c("bridge", "glmnet")
if ("bridge" %in% parts) against_python()
if ("glmnet" %in% parts) {
  set.seed(100)
  serology <- load_covid_serology()
  invisible(smmk(serology$X, serology$y)) # which loads the compiled code
  markdown(rbind(
    against_glmnet("serology, five folds", serology, split(sample(270), 1:5)),
    against_glmnet("rank 2, 400 × 20 × 20", make_low_rank(2400), list(401:2400)),
    against_glmnet("rank 2, 2,000 × 20 × 20", make_low_rank(4000), list(2001:4000)),
    against_glmnet("rank 2, 1,000 × 68 × 68", make_low_rank(2000, c(68, 68)), list(1001:2000))
  ))
}
