/* Linked statically, or to a library that does the work. */
int main(void)
{
    return 0;
}
