/* What is wrong with each card, as LADSIM_CARDS says. */
#ifndef LAD_TESTS_SIM_CORE_CARDS_H
#define LAD_TESTS_SIM_CORE_CARDS_H

#include <stdbool.h>

/* Reads the environment. */
void sim_cards_start(void);
/* Its name in LADSIM_MODELS. */
const char *sim_card_model(int device);
bool sim_card_is(int device, const char *condition);
/* The code with which the call fails on that card, or 0. */
int sim_card_error(int device, const char *name);
/* Whether the card has left the bus; any card, for -1. */
bool sim_card_is_gone(int device);

#endif
