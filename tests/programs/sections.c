/* This builds into a host file whose sections come from the assembler text CONTENTS. */
#ifdef CONTENTS
__asm__(CONTENTS "\n.text");
#endif

int main(void)
{
    return 0;
}
