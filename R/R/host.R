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
  if (!reticulate::py_available()) choose_python()
  bridge <- tryCatch(reticulate::import("smmk.bridge"), error = function(error) {
    cause <- strsplit(conditionMessage(error), "\n")[[1]][1]
    if (!reticulate::py_available()) fail_without_python(" The cause was: ", cause)
    fail_in_python(paste0("cannot import smmk (", cause, ")"))
  })
  host$call <- bridge$call
  versions <- c(call_python("version"), getNamespaceVersion("smmk"))
  if (versions[1] != versions[2]) {
    host$call <- NULL
    fail_in_python(paste0("has smmk ", versions[1], " where R has ", versions[2]))
  }
}

# A session can start only one Python, so none is started on the off chance that it has smmk.
choose_python <- function() {
  named <- Sys.getenv("RETICULATE_PYTHON")
  if (named == "managed") {
    fail_without_python(" RETICULATE_PYTHON is \"managed\", which would download a Python.")
  }
  if (nzchar(named)) {
    return(invisible())
  }
  python <- if (file.exists(own_python())) own_python() else python_with_smmk()
  reticulate::use_python(python, required = TRUE)
}

# reticulate's search ends in a download, through uv or conda, unless it has a fallback.
python_with_smmk <- function() {
  before <- Sys.getenv(c("RETICULATE_PYTHON_FALLBACK", "RETICULATE_USE_MANAGED_VENV"), NA)
  on.exit({
    Sys.unsetenv(names(before))
    for (name in names(before)[!is.na(before)]) do.call(Sys.setenv, as.list(before[name]))
  })
  fallbacks <- c(before[[1]], Sys.which(c("python3", "python")))
  Sys.setenv(
    RETICULATE_PYTHON_FALLBACK = c(fallbacks[file.exists(fallbacks)], own_python())[[1]],
    RETICULATE_USE_MANAGED_VENV = "no"
  )
  python <- tryCatch(reticulate::py_discover_config()$python, error = function(error) {
    fail_without_python()
  })
  probe <- "import importlib.util, sys; sys.exit(not importlib.util.find_spec('smmk'))"
  if (run_python(python, "-c", probe) != 0) fail_without_python()
  python
}

# R's library path can make a Python load the system's libpython, which breaks pip.
run_python <- function(python, ...) {
  own_libraries <- if (.Platform$OS.type == "unix") "LD_LIBRARY_PATH=" else character()
  system2(python, shQuote(c(...)), env = own_libraries)
}

fail_without_python <- function(...) {
  fail(
    "The Python side of smmk is missing. Run ", install_call(), ", or set RETICULATE_PYTHON to a ",
    "Python that has smmk.", ...
  )
}

# Installing again cannot help while reticulate runs another Python than ours.
fail_in_python <- function(problem) {
  running <- reticulate::py_config()$python
  folders <- normalizePath(dirname(c(running, own_python())), mustWork = FALSE)
  ours <- folders[1] == folders[2]
  choice <- paste0("Sys.setenv(RETICULATE_PYTHON = ", deparse(own_python()), ")")
  fail(
    "reticulate has already started ", running, ", which ", problem, ". ",
    if (ours || !file.exists(own_python())) paste0("Run ", install_call(), ". "),
    "Restart R",
    if (!ours) paste0(", and call ", choice, " before anything starts Python"),
    if (!ours) "; or install this version of smmk into that Python, with pip",
    "."
  )
}

# The tarball that `make r-package` builds has a wheel; the package in a clone has none.
bundled_wheel <- function() {
  list.files(system.file("python", package = "smmk"), "\\.whl$", full.names = TRUE)
}

install_call <- function() {
  if (length(bundled_wheel())) "install_smmk()" else "install_smmk(\"<a clone or its git URL>\")"
}

# For a `verbose` that the user has left out. NULL lets Python see whether its output is a log.
default_verbose <- function() {
  in_console <- .Platform$GUI %in% c("RStudio", "Positron", "Rgui", "AQUA")
  if (!interactive() || sink.number("message") != 2) FALSE else if (in_console) TRUE
}

#' Set up the Python side
#'
#' `install_smmk()` installs the Python package into a virtual environment of its own, under
#' [tools::R_user_dir()]. It is used from then on, unless `RETICULATE_PYTHON` names another Python.
#' `has_smmk()` says whether the Python side can be reached. It never downloads anything.
#'
#' An R session can run only one Python. If another package is to start one too, first call
#' `has_smmk()`, or install smmk into that package's Python.
#'
#' @param source The folder of a clone of smmk, or its git URL. `NULL` is the copy that the R
#'   package's tarball carries or, if the R package came from a clone, the working directory.
#' @param python A Python, version 3.14 or later, to build the environment from.
#' @return `install_smmk()` returns the path of the new Python, invisibly.
#' @examples
#' has_smmk()
#' \dontrun{
#' install_smmk()
#' install_smmk("~/smmk")
#' }
#' @export
install_smmk <- function(source = NULL, python = Sys.which("python3")) {
  source <- pip_source(source)
  if (!nzchar(python)) fail("There is no python3 on the PATH. Pass a Python 3.14+ as python.")
  run <- function(...) {
    if (run_python(...) != 0) {
      fail("The installation failed; see the output above. It needs Python 3.14 or later.")
    }
  }
  run(python, "-m", "venv", dirname(dirname(own_python())))
  run(own_python(), "-m", "pip", "install", "--upgrade", source)
  invisible(own_python())
}

pip_source <- function(source) {
  if (is.null(source)) {
    return(if (length(bundled_wheel())) bundled_wheel() else pip_source(getwd()))
  }
  if (grepl("^[a-z+]+://", source)) {
    return(sub("^(git\\+)?", "git+", source))
  }
  if (!dir.exists(file.path(source, "smmk", "bridge"))) {
    fail(
      source, " is not a clone of smmk. source must be the folder of one, or a URL such as ",
      "https://host/smmk.git."
    )
  }
  normalizePath(source)
}

#' @rdname install_smmk
#' @export
has_smmk <- function() {
  tryCatch(is.character(call_python("version")), smmk_error = function(error) FALSE)
}
