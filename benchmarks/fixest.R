# Fits models with fixest on request, so that R's start and the reading of data are not timed.
# Each line of input is "load<TAB>path<TAB>rows<TAB>names" or "fit<TAB>model<TAB>formula<TAB>cluster".
suppressMessages(library(fixest))
setFixest_notes(FALSE)
setFixest_nthreads(as.integer(commandArgs(TRUE)[1]))
input <- file("stdin", "r")
cat("ready\n")
while (length(line <- readLines(input, 1))) {
  request <- strsplit(line, "\t")[[1]]
  if (request[1] == "load") {
    source <- file(request[2], "rb")
    columns <- sapply(strsplit(request[4], " ")[[1]], simplify = FALSE, function(name) {
      values <- readBin(source, "double", as.integer(request[3]))
      if (all(values == round(values))) as.integer(values) else values
    })
    close(source)
    data <- as.data.frame(columns)
    cat("ready\n")
  } else {
    formula <- as.formula(request[3])
    cluster <- as.formula(paste("~", request[4]))
    factors <- ssc(K.adj = request[2] == "ols")  # fastml's likelihoods have G / (G - 1) alone
    fit <- switch(request[2],
      ols = feols(formula, data, cluster = cluster, ssc = factors),
      poisson = fepois(formula, data, cluster = cluster, ssc = factors),
      logit = feglm(formula, data, binomial(), cluster = cluster, ssc = factors)
    )
    cat(sprintf("%.17g", c(coef(fit), se(fit))), "\n")
  }
  flush(stdout())
}
