/* Text for the HTML report. */
#ifndef LINNET_CLI_PROFILE_HTML_H
#define LINNET_CLI_PROFILE_HTML_H

/* A temporary that is safe as text and as an attribute's value, in HTML and SVG. */
const char *html(const char *text);

#endif
