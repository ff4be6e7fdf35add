flat <- stats::setNames(as.data.frame(t(matrix(X, 15))), paste0("v", 1:15))

test_that("a flat table is read column by column, and only with dim", {
  needs_python()
  expected <- single(X, y)
  fit <- single(flat, y, dim = c(5, 3))
  expect_equal(coef(fit), unname(coef(expected)))
  expect_equal(predict(fit, flat[15:1], "link"), fitted(expected))
  expect_equal(predict(fit, unlist(flat[3, ]), "link"), fitted(expected)[3])
  expect_equal(predict(fit, X[, , 3], "link"), fitted(expected)[3])
  expect_equal(generics::tidy(fit)$term, names(flat))
  bare <- unname(as.matrix(flat))
  expect_equal(predict(single(bare, y, dim = c(5, 3)), bare, "link"), fitted(expected))
  expect_equal(rownames(coef(single(flat, y, dim = c(15, 1)))), names(flat))
  refused(single(flat, y), "dim = c\\(d1, d2\\)")
  refused(single(flat, y, dim = c(4, 3)), "15 columns")
  refused(single(X, y, dim = c(3, 5)), "flat table")
  refused(predict(fit, flat[-2]), "'v2'")
})

test_that("a long table is matched by name, and what it lacks is missing", {
  needs_python()
  holed <- replace(named, c(8, 100), NA)
  colnames(holed) <- paste("week", c(1, 2, 10))
  long <- as.data.frame.table(holed, responseName = "value", stringsAsFactors = FALSE)
  long <- stats::na.omit(stats::setNames(long, c("row", "column", "sample", "value")))
  labels <- stats::setNames(y, ids)
  expected <- fitted(single(holed, y))
  backwards <- long[rev(seq_len(nrow(long))), ]
  fit <- single(backwards, labels)
  expect_identical(long_to_array(backwards)[, , ids], holed)
  expect_equal(fitted(fit)[ids], expected, tolerance = 1e-3)
  early <- subset(long, sample == "s5" & column != "week 10")
  padded <- holed[, , "s5", drop = FALSE]
  padded[, 3, ] <- NA
  expect_equal(predict(fit, early, "link"), predict(fit, padded, "link"))
  refused(single(backwards, y), "not sorted")
  refused(single(long, labels[-3]), "nothing for the sample 's3'")
  refused(single(rbind(long, long[1, ]), labels), "more than one value")
})

test_that("matrices with dimnames may lack some columns", {
  needs_python()
  matrices <- asplit(X, 3)
  matrices[[1]] <- matrices[[1]][, c("z", "x")]
  expect_equal(fitted(single(matrices, y)), fitted(single(replace(X, 6:10, NA), y)))
  refused(single(lapply(matrices, unname), y), "differ in shape")
})

test_that("numbers that fill several pieces arrive whole", {
  needs_python()
  large <- array(sin(seq_len(35 * 4000)), c(7, 5, 4000))
  scaler <- matrix_scaler(large)
  expect_equal(scaler$mean, rowMeans(large, dims = 2))
  expect_equal(predict(scaler, large), (large - c(scaler$mean)) / c(scaler$scale))
})

test_that("a scaler applies the training samples' scales", {
  needs_python()
  scaler <- matrix_scaler(X)
  expect_equal(scaler$mean, apply(X, 1:2, mean))
  scaled <- predict(scaler, X[5:1, , ])
  expect_equal(scaled["b", "z", ], c(scale(X["b", "z", ])) * sqrt(90 / 89))
  path <- tempfile()
  save_model(scaler, path)
  expect_equal(predict(load_model(path), scaled, inverse = TRUE), X)
})

test_that("caret resamples the model, and predicts as a direct fit does", {
  needs_python()
  skip_if_not_installed("caret")
  table <- cbind(flat, age = people$age)
  trained <- caret::train(
    table, droplevels(y), method = smmk_caret(c(5, 3), "rank", "age"), tuneLength = 2,
    trControl = caret::trainControl("cv", 2, classProbs = TRUE), lam = 0.02, H = 6,
    loss = "hinge", directions = "separate"
  )
  direct <- smmk(X, y, trained$bestTune$rank, 0.02, 6, "hinge", "separate", covariates = table[16])
  expect_equal(trained$results$rank, 1:2)
  expect_gt(min(trained$results$Accuracy), 0.6)
  expect_equal(predict(trained, table, "prob")$case, fitted(direct))
  expect_equal(unname(predict(trained, table)), predict(direct, type = "class"))
  regression <- caret::train(
    flat, signal, method = smmk_caret(c(5, 3)), trControl = caret::trainControl("cv", 2), rank = 1
  )
  expect_gt(regression$results$Rsquared, 0.8)
})
