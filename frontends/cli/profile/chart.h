/* The charts of the HTML report, as SVG. Each mark has a tooltip, and links to its step in the table. */
#ifndef LINNET_CLI_PROFILE_CHART_H
#define LINNET_CLI_PROFILE_CHART_H

#include <jansson.h>
#include <stdio.h>

void write_time_chart(FILE *page, const json_t *report);
void write_roofline(FILE *page, const json_t *report);
void write_memory_chart(FILE *page, const json_t *report);

#endif
