/* The failure that a test has asked for. */
#ifndef LAD_TESTS_SIM_CORE_FAULTS_H
#define LAD_TESTS_SIM_CORE_FAULTS_H

/* Reads the environment. */
void sim_faults_start(void);
/* Counts a call towards the failure, and gives the code if this is the one. */
int sim_injected_error(const char *name);

#endif
