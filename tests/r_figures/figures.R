# The figures that the tests take from R, by test file. __main__.py writes the tables and runs this.
suppressMessages({
  library(did); library(fixest); library(lmtest); library(MASS); library(ordinal)
  library(plm); library(quantreg); library(sandwich); library(systemfit)
})
setFixest_notes(FALSE)
options(warn = -1)

table_of <- function(name) read.csv(paste0(name, ".csv"))
heading <- function(file) cat("\n#", file, "\n")
show <- function(label, ...) cat(label, ":", format(unname(c(...)), digits = 15, trim = TRUE), "\n")
row_of <- function(fit, term, covariance = vcov(fit)) c(coef(fit)[term], sqrt(covariance[term, term]))

heading("core/test_covariance.py")
wages <- table_of("wagepan")
holes <- subset(wages, (nr + year) %% 7 != 0)
error_of_union <- function(rest, vcov) {
  fit <- feols(as.formula(paste("lwage ~ union +", rest)), holes, vcov = vcov, panel.id = ~ nr + year)
  show(paste(rest, deparse(vcov)), se(fit)["union"])
}
error_of_union("married | nr + year", DK(2) ~ year)
error_of_union("married | nr", DK(2) ~ year)
error_of_union("married | nr + year", ~ nr + year)
error_of_union("married | nr", ~year)
error_of_union("married | nr + year", ~educ)
error_of_union("married", ~ nr + year + educ)
error_of_union("married | nr + year + hours", ~nr)
error_of_union("married | nr + year", "hetero")

heading("render/test_results.py")
fit <- lm(log(wage) ~ educ + exper + tenure, table_of("wage1"))
show("estimates, errors", coef(summary(fit))[, 1:2])
show("R-squared, sigma, F", summary(fit)$r.squared, sigma(fit), summary(fit)$fstatistic)

heading("regression/test_diagnostics.py")
houses <- table_of("hprice1")
fit <- lm(price ~ lotsize + sqrft + bdrms + colonial, houses)
squares <- ~ (lotsize + sqrft + bdrms + colonial)^2 + I(lotsize^2) + I(sqrft^2) + I(bdrms^2)
tests <- list(
  breusch_pagan = bptest(fit), white = bptest(fit, squares, data = houses),
  goldfeld_quandt = gqtest(fit, order.by = fitted(fit), alternative = "two.sided"),
  breusch_godfrey = bgtest(fit), durbin_watson = dwtest(fit), reset = resettest(fit)
)
for (name in names(tests)) show(name, tests[[name]]$statistic, tests[[name]]$p.value)
moment <- function(order) mean(resid(fit)^order) / mean(resid(fit)^2)^(order / 2)
show("jarque_bera", nobs(fit) * (moment(3)^2 / 6 + (moment(4) - 3)^2 / 24))
show("vif of bdrms", 1 / (1 - summary(lm(bdrms ~ lotsize + sqrft + colonial, houses))$r.squared))

heading("regression/test_quantile.py")
engel <- table_of("engel")
nid <- function(fit) coef(summary(fit, se = "nid"))[, 1:2]
for (tau in c(0.1, 0.5)) {
  fit <- rq(foodexp ~ income, tau, engel)
  show(paste("engel", tau), nid(fit), fit$rho)
}
show("weighted", nid(rq(foodexp ~ income, 0.25, engel, weights = 1 / income))["income", ])
show("crossing", nid(rq(price ~ lotsize + sqrft + bdrms, 0.9, houses))[, 2])

heading("panel/test_dynamic.py")
leavers <- subset(wages, year < 1988 - nr %% 3)
for (model in c("onestep", "twosteps")) {
  fit <- pgmm(lwage ~ lag(lwage, 1) + union | lag(lwage, 2:99), pdata.frame(leavers, c("nr", "year")), effect = "twoways", model = model)
  show(model, coef(fit)[1:2], sqrt(diag(vcovHC(fit)))[1:2])
  show("ar1, ar2", sapply(1:2, function(order) mtest(fit, order, vcov = vcovHC(fit))$statistic))
}
show("hansen_j", sargan(fit)$statistic)

heading("panel/test_panel_answers.py")
training <- na.omit(table_of("jtrain")[c("fcode", "year", "hrsemp", "grant", "lemploy")])
panel <- function(model, data = training) plm(hrsemp ~ grant + lemploy, data, index = c("fcode", "year"), model = model)
clustered <- function(formula, term = "grant") {
  row_of(feols(formula, training, cluster = ~fcode, panel.id = ~ fcode + year, fixef.rm = "none"), term)
}
show("pooled", clustered(hrsemp ~ grant + lemploy))
show("first difference", clustered(d(hrsemp) ~ d(grant) + d(lemploy), "d(grant)"))
show("fixed effects", clustered(hrsemp ~ grant + lemploy | fcode))
show("two ways", clustered(hrsemp ~ grant + lemploy | fcode + year))
for (model in c("between", "within", "random")) show(paste("classical", model), row_of(panel(model), "grant"))
show("effects F", pFtest(panel("within"), panel("pooling"))$statistic)
show("first effect", summary(fixef(panel("within")))[1, 1:2])
show("sigmas", sqrt(ercomp(panel("random"))$sigma2))
show("breusch_pagan", plmtest(panel("pooling"), type = "bp")$statistic)
fit <- plm(lwage ~ educ + black + union + factor(year), wages, index = c("nr", "year"), model = "random")
show("wages", row_of(fit, "educ"), row_of(fit, "factor(year)1987"))

heading("causal/test_event_study.py")
stores <- transform(table_of("rollout"), start = ifelse(is.na(first_year), 0, first_year))
callaway <- function(label, data = stores, ...) {
  cells <- att_gt("sales", "year", "store", "start", data = data, base_period = "universal", bstrap = FALSE, ...)
  by <- function(type) aggte(cells, type, cband = FALSE)
  pick <- function(found, key) c(found$att.egt[found$egt == key], found$se.egt[found$egt == key])
  show(label, pick(by("dynamic"), -2), by("simple")$overall.att, by("simple")$overall.se, pick(by("group"), 2016))
}
gaps <- subset(stores, !year %in% c(2012, 2015))
suppressMessages({
  callaway("plain")
  callaway("not yet", control_group = "notyettreated")
  callaway("covariates", xformla = ~ x + factor(region))
  callaway("weights", weightsname = "w")
  callaway("all three", xformla = ~ x + size, weightsname = "w", control_group = "notyettreated")
  callaway("adopters", subset(stores, start > 0), control_group = "notyettreated")
  callaway("gaps", gaps)
  callaway("gaps, not yet", gaps, control_group = "notyettreated")
  callaway("zones", xformla = ~ size + factor(zone))
  callaway("chains", clustervars = "chain")
})
stores <- transform(stores, cohort = ifelse(start > 0, start, 9999), since = ifelse(start > 0, year - start, -1))
for (adjusted in c(FALSE, TRUE)) {
  data <- if (adjusted) subset(stores, (7 * store + 3 * year) %% 11 != 0) else transform(stores, w = 1)
  regression <- function(terms) {
    formula <- as.formula(paste("sales ~", terms, if (adjusted) "+ x", "| store + year"))
    feols(formula, data, weights = ~w, cluster = ~store)
  }
  fit <- regression("sunab(cohort, year)")
  averages <- rbind(coeftable(fit)["year::-2", ], aggregate(fit, "att"), aggregate(fit, "cohort")["cohort::2016", ])
  show(paste("sun_abraham", adjusted), t(averages[, 1:2]))
  fit <- regression("i(since, ref = -1)")
  treated <- subset(data, since >= 0)
  shares <- tapply(treated$w, paste0("since::", treated$since), sum) / sum(treated$w)
  att <- c(shares %*% coef(fit)[names(shares)], sqrt(shares %*% vcov(fit)[names(shares), names(shares)] %*% shares))
  show(paste("twfe", adjusted), row_of(fit, "since::-2"), att)
}

heading("systems/test_fit.py")
working <- subset(table_of("mroz"), !is.na(lwage))
equations <- list(supply = hours ~ lwage + educ + age + kidslt6 + nwifeinc, offer = lwage ~ hours + educ + exper + expersq)
for (method in c("2SLS", "3SLS", "SUR")) {
  instruments <- if (method != "SUR") ~ educ + age + kidslt6 + nwifeinc + exper + expersq
  divisor <- if (method == "2SLS") "geomean" else "noDfCor"
  fit <- systemfit(equations, method, instruments, working, methodResidCov = divisor)
  show(method, row_of(fit, "supply_lwage"), row_of(fit, "offer_hours"))
}

heading("discrete/test_poisson.py")
fit <- fepois(hours ~ union + married | nr + year, wages, cluster = ~nr, ssc = ssc(K.adj = FALSE), glm.tol = 1e-12)
show("union, married", row_of(fit, "union"), row_of(fit, "married"))

heading("discrete/test_ordered.py")
for (link in c("logit", "probit")) {
  fit <- clm(factor(pctstck) ~ choice + age + wealth89, data = table_of("pension"), link = link, gradTol = 1e-10)
  show(link, row_of(fit, "choice"), row_of(fit, "wealth89"), row_of(fit, "50|100"), logLik(fit))
}

heading("discrete/test_negative_binomial.py")
fit <- glm.nb(narr86 ~ pcnv + inc86 + black, table_of("crime1"), control = glm.control(1e-14, 100))
show("estimates, alpha, log-likelihood", coef(fit), 1 / fit$theta, logLik(fit))
