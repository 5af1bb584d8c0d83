# Rscript nnet.R FILE HIDDEN ITERATIONS DECAY: prints the best seconds of a fit, and its mean squared error.
arguments <- commandArgs(trailingOnly = TRUE)
table <- as.matrix(read.csv(arguments[1]))
settings <- as.numeric(arguments[-1])
x <- table[, -ncol(table)]
y <- table[, ncol(table)]
set.seed(0)
times <- errors <- c()
while (length(times) < 20 && sum(times) < 1) {
  started <- Sys.time()
  fit <- nnet::nnet(x, y, size = settings[1], maxit = settings[2], decay = settings[3], linout = TRUE,
                    abstol = 0, reltol = 0, trace = FALSE, MaxNWts = 1e6)
  times <- c(times, as.numeric(Sys.time() - started, units = "secs"))
  errors <- c(errors, mean(fit$residuals^2))
}
cat(min(times), median(errors))
