import java.io.StringReader;
import java.io.StringWriter;
import javax.xml.transform.Transformer;
import javax.xml.transform.stream.StreamResult;
import javax.xml.transform.stream.StreamSource;
import org.apache.xalan.processor.TransformerFactoryImpl;

/** Xalan grouping and sorting a catalogue that Xerces parses: iterators and interfaces throughout. Profile org.apache.*. */
public class Xslt {
    static final String STYLE = "<x:stylesheet version='1.0' xmlns:x='http://www.w3.org/1999/XSL/Transform'>"
        + "<x:key name='shelf' match='book' use='@shelf'/>"
        + "<x:template match='/'><html>"
        + "<x:for-each select=\"//book[generate-id() = generate-id(key('shelf', @shelf)[1])]\">"
        + "<x:sort select='@shelf' data-type='number'/>"
        + "<h1 total=\"{sum(key('shelf', @shelf)/price)}\"><x:value-of select='@shelf'/></h1>"
        + "<x:apply-templates select=\"key('shelf', @shelf)\"><x:sort select='price' data-type='number'/></x:apply-templates>"
        + "</x:for-each></html></x:template>"
        + "<x:template match='book[price &gt; 500]'><b><x:value-of select=\"translate(title, 'abc', 'ABC')\"/></b></x:template>"
        + "<x:template match='book'><p n='{position()}'><x:copy-of select='*'/></p></x:template>"
        + "</x:stylesheet>";
    static final String CATALOGUE = catalogue();

    static String catalogue() {
        StringBuilder xml = new StringBuilder("<books>");
        for (int i = 0; i < 20000; i++) {
            xml.append("<book shelf='").append(i * 31 % 400).append("'><title>a book about ").append(i * 7919 % 5003);
            xml.append("</title><price>").append(i * 13 % 997).append("</price></book>");
        }
        return xml.append("</books>").toString();
    }

    static long round() throws Exception {
        Transformer transformer = new TransformerFactoryImpl().newTransformer(new StreamSource(new StringReader(STYLE)));
        StringWriter html = new StringWriter();
        transformer.transform(new StreamSource(new StringReader(CATALOGUE)), new StreamResult(html));
        return html.toString().hashCode();
    }

    public static void main(String[] args) throws Exception {
        Rounds.run(args, 30, Xslt::round);
    }
}
