# `host$call` reaches Python: through reticulate, unless rpy2 has put its own function there.
host <- new.env()

fail <- function(...) {
  stop(errorCondition(paste0(...), class = "smmk_error"))
}

call_python <- function(operation, ...) {
  if (is.null(host$call)) connect()
  reply <- decode(host$call(operation, encode(list(...))))
  if (isTRUE(reply$interrupted)) {
    signalCondition(structure(list(), class = c("interrupt", "condition")))
    invokeRestart("abort")
  }
  if (!is.null(reply$error)) fail(reply$error)
  for (message in reply$warnings) warning(warningCondition(message, class = "smmk_warning"))
  reply$value
}

own_python <- function() {
  program <- if (.Platform$OS.type == "windows") "Scripts/python.exe" else "bin/python"
  file.path(tools::R_user_dir("smmk"), "python", program)
}

connect <- function() {
  chosen <- nzchar(Sys.getenv("RETICULATE_PYTHON")) || reticulate::py_available()
  if (!chosen && file.exists(own_python())) reticulate::use_python(own_python(), required = TRUE)
  bridge <- tryCatch(reticulate::import("smmk.bridge"), error = function(error) {
    fail(
      "The Python side of smmk is missing. Run install_smmk(\"<the clone's folder or git URL>\") ",
      "and restart R, or set RETICULATE_PYTHON to a Python that has smmk. The cause was: ",
      strsplit(conditionMessage(error), "\n")[[1]][1]
    )
  })
  host$call <- bridge$call
  versions <- c(call_python("version"), getNamespaceVersion("smmk"))
  if (versions[1] != versions[2]) {
    host$call <- NULL
    fail("Python has smmk ", versions[1], " but R has ", versions[2], ". Run install_smmk() again.")
  }
}

#' Set up the Python side
#'
#' `install_smmk()` installs the Python package into a virtual environment of its own, under
#' [tools::R_user_dir()]. It is used from then on, unless `RETICULATE_PYTHON` names another Python.
#' `has_smmk()` says whether the Python side can be reached.
#'
#' @param source The folder of a clone of smmk, or its git URL.
#' @param python A Python, version 3.11 or later, to build the environment from.
#' @return `install_smmk()` returns the path of the new Python, invisibly.
#' @examples
#' has_smmk()
#' \dontrun{
#' install_smmk("~/smmk")
#' }
#' @export
install_smmk <- function(source = ".", python = Sys.which("python3")) {
  if (dir.exists(source)) {
    if (!file.exists(file.path(source, "smmk", "bridge"))) fail(source, " is not a clone of smmk.")
    source <- normalizePath(source)
  } else if (grepl("^[a-z+]+://", source)) {
    source <- sub("^(git\\+)?", "git+", source)
  } else {
    fail("source must be the folder of a clone of smmk, or a URL such as https://host/smmk.git.")
  }
  # R's library path can make a Python load the system's libpython, which breaks pip.
  own_libraries <- if (.Platform$OS.type == "unix") "LD_LIBRARY_PATH=" else character()
  run <- function(program, ...) {
    if (system2(program, shQuote(c(...)), env = own_libraries) != 0) {
      fail("The installation failed; see the output above. It needs Python 3.11 or later.")
    }
  }
  run(python, "-m", "venv", dirname(dirname(own_python())))
  run(own_python(), "-m", "pip", "install", "--upgrade", source)
  invisible(own_python())
}

#' @rdname install_smmk
#' @export
has_smmk <- function() {
  tryCatch(is.character(call_python("version")), smmk_error = function(error) FALSE)
}
