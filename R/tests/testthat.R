library(testthat)
library(smmk)

test_check("smmk")
