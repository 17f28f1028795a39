/* The source of an empty library: see platforms.cmake. */
