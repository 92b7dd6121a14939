import java.lang.reflect.Field;

/** Has the JVM take faults that it recovers from, and with an argument one that it cannot. */
public class Faults {
    static int descend(int depth) {
        return descend(depth + 1) + 1;
    }

    public static void main(String[] arguments) throws Exception {
        int caught = 0;
        for (int i = 0; i < 20000; i++) {
            try {
                caught += (i % 100 == 0 ? null : "").length();
            } catch (NullPointerException error) {
                caught++;
            }
        }
        try {
            descend(0);
        } catch (StackOverflowError error) {
            System.out.println(caught + " null pointers and an overflow");
        }
        if (arguments.length > 0) {
            Class<?> unsafe = Class.forName("sun.misc.Unsafe");
            Field instance = unsafe.getDeclaredField("theUnsafe");
            instance.setAccessible(true);
            unsafe.getMethod("putInt", long.class, int.class).invoke(instance.get(null), 16L, 1);
        }
    }
}
