/* Preloaded after a sanitizer's runtime. Compiling any file with a sanitizer adds a constructor
 * that starts the runtime; without one, ThreadSanitizer crashes in a shell's first setjmp. */
void sanitizer_start(void)
{
}
