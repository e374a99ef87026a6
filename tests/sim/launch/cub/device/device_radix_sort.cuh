/* Stands in for the part of CUB that the backend uses. Like the real one, it only enqueues its work, leaves
 * the result in either buffer, and destroys the other and its temporary storage. */
#ifndef LAD_TESTS_SIM_LAUNCH_CUB_DEVICE_RADIX_SORT_CUH
#define LAD_TESTS_SIM_LAUNCH_CUB_DEVICE_RADIX_SORT_CUH

#include <lad_launch.h>

namespace simcuda
{

constexpr int DIGIT_BITS = 8, DIGITS = 1 << DIGIT_BITS;

/* One thread sorts by one digit, and spoils what it has read. */
template <class Key, class Value>
void radix_pass(char *storage, size_t bytes, Key *keys, Value *values, Key *to_keys, Value *to_values,
                int count, int first_bit, int bits)
{
    const auto digit = [&](int i) { return keys[i] >> first_bit & ((1U << bits) - 1); };
    int next[DIGITS + 1] = {};
    for (int i = 0; i < count; i++)
        next[digit(i) + 1]++;
    for (int d = 0; d < DIGITS; d++)
        next[d + 1] += next[d];
    for (int i = 0; i < count; i++) {
        const int place = next[digit(i)]++;
        to_keys[place] = keys[i];
        to_values[place] = values[i];
    }
    memset(storage, 0xff, bytes);
    memset(keys, 0xff, count * sizeof *keys);
    memset(values, 0xff, count * sizeof *values);
}

} // namespace simcuda

namespace cub
{

template <class T> class DoubleBuffer
{
  public:
    DoubleBuffer(T *current, T *alternate) : buffers{current, alternate}
    {
    }
    T *Current()
    {
        return buffers[selector];
    }

  private:
    friend struct DeviceRadixSort;
    T *buffers[2];
    int selector = 0;

    T *take_turn()
    {
        selector ^= 1;
        return Current();
    }
};

struct DeviceRadixSort {
    /* Without storage, it only tells how much it needs. */
    template <class Key, class Value>
    static cudaError_t SortPairs(void *storage, size_t &bytes, DoubleBuffer<Key> &keys,
                                 DoubleBuffer<Value> &values, int count, int begin_bit, int end_bit,
                                 cudaStream_t stream)
    {
        static_assert(std::is_unsigned_v<Key>, "other keys are not simulated");
        /* Counts of the digits: for each pass, and for each of the smallest tiles that CUB is tuned to. */
        const size_t needed = (sizeof(Key) + 1 + count / 2048) * simcuda::DIGITS * sizeof(int) + 1024;
        if (count < 0 || begin_bit < 0 || end_bit < begin_bit || end_bit > 8 * (int)sizeof(Key) ||
            (storage && bytes < needed))
            return cudaErrorInvalidValue;
        if (!storage)
            bytes = needed;
        for (int bit = begin_bit; storage && bit < end_bit; bit += simcuda::DIGIT_BITS) {
            Key *from_keys = keys.Current();
            Value *from_values = values.Current();
            LAD_LAUNCH(simcuda::radix_pass, 1, 1, stream, static_cast<char *>(storage), bytes, from_keys,
                       from_values, keys.take_turn(), values.take_turn(), count, bit,
                       end_bit - bit < simcuda::DIGIT_BITS ? end_bit - bit : simcuda::DIGIT_BITS);
            if (const cudaError_t code = cudaGetLastError(); code != cudaSuccess)
                return code;
        }
        return cudaSuccess;
    }
};

} // namespace cub

#endif
