# Writes test answers and presence tables from R packages into a folder, each with what is known of
# its rows. Usage: Rscript binary_tables.R folder

folder <- commandArgs(trailingOnly = TRUE)[1]

from <- function(package, name) {
  found <- new.env()
  utils::data(list = name, package = package, envir = found)
  found[[name]]
}

write_table <- function(name, values, rows = NULL) {
  utils::write.csv(1 * as.matrix(values), file.path(folder, paste0(name, ".csv")), row.names = FALSE)
  if (!is.null(rows)) {
    utils::write.csv(rows, file.path(folder, paste0(name, ".rows")), row.names = FALSE)
  }
}

verbal <- from("lme4", "VerbAgg")
write_table(
  "verbal aggression", tapply(verbal$r2 == "Y", verbal[c("id", "item")], sum),
  verbal[match(levels(verbal$id), verbal$id), c("Anger", "Gender")]
)
write_table("ability", from("psychTools", "ability"))
write_table("personality", from("psychTools", "epi") == 2)
exam <- from("psychotools", "MathExam14W")
write_table(
  "maths exam", unclass(exam$solved)[, ], exam[c("tests", "gender", "study", "semester", "group")]
)
write_table("trees", from("vegan", "BCI") > 0)
write_table("mites", from("vegan", "mite") > 0, from("vegan", "mite.env"))
alps <- from("ade4", "aravo")
write_table("alpine plants", alps$spe > 0, alps$env)
plain <- from("ade4", "mafragh")
write_table("coastal plants", plain$flo > 0, plain$env)
