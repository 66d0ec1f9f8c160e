/* The stb headers, configured alike for their implementation and their users. */
#ifndef LINNET_CLI_STB_H
#define LINNET_CLI_STB_H

/* Only formats with a magic word, so that raw bytes are not mistaken for a picture. */
#define STBI_ONLY_PNG
#define STBI_ONLY_JPEG
#define STBI_ONLY_BMP
#define STBI_ONLY_GIF
#define STBI_ONLY_PNM
#define STBI_NO_STDIO
#define STBI_NO_LINEAR
#define STBI_FAILURE_USERMSG
#include <stb_image.h>

#if __has_include(<stb_image_resize2.h>)
#define HAVE_STB_RESIZE2
#include <stb_image_resize2.h>
#else
#include <stb_image_resize.h>
#endif

#endif
