import java.nio.file.*;
import java.util.regex.*;

// Replace reads lines of an expression, a text and a replacement, and prints what replaceAll and matches give.
public class Replace {
  public static void main(String[] arguments) throws Exception {
    StringBuilder out = new StringBuilder();
    for (String line : Files.readAllLines(Path.of(arguments[0]))) {
      String[] parts = line.split("\t");
      Matcher matcher = Pattern.compile(parts[0]).matcher(parts[1]);
      out.append(matcher.replaceAll(parts[2])).append(' ').append(matcher.reset().matches()).append('\n');
    }
    System.out.write(out.toString().getBytes("UTF-8"));
    System.out.flush();
  }
}
