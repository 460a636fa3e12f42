import java.nio.file.Files;
import java.nio.file.Path;
import java.util.regex.Pattern;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.table.api.TableEnvironment;

/** Runs a SQL file on a Flink cluster inside this process, a statement at a time, as the SQL client would. */
public class RunSql {
  public static void main(String[] args) throws Exception {
    var settings = new Configuration();
    settings.setString("parallelism.default", "1");
    settings.setString("restart-strategy.type", "none");
    for (var part : new String[] {"rest", "jobmanager", "taskmanager"})
      settings.setString(part + (part.equals("rest") ? ".bind-address" : ".bind-host"), "127.0.0.1");
    var tables = TableEnvironment.create(settings);
    var set = Pattern.compile("SET '(.+)' = '(.+)'");
    for (var text : Files.readString(Path.of(args[0])).replaceAll("(?m)^\\s*--.*$", "").split(";\n")) {
      var setting = set.matcher(text.strip());
      if (setting.matches()) tables.getConfig().set(setting.group(1), setting.group(2));
      else tables.executeSql(text).await();
    }
  }
}
