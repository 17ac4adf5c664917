// As little as a kernel can do and still show that it ran.
__global__ void mark(int* marks, int number) { marks[number] = number + 1; }
